"""The model that the settings name."""

from dataclasses import replace

from django.conf import settings

from nido.llm.prices import RECOMMENDED_MODEL
from nido.llm.transports.types import Connection


def configured_connection() -> Connection | None:
    if not settings.JUDGE["kind"]:
        return None
    connection = Connection(**settings.JUDGE)
    default = RECOMMENDED_MODEL if connection.kind == "anthropic" else ""
    return replace(connection, model=connection.model or default)


def model_name() -> str:
    """Return the name that is shown in estimates and stored with answers."""
    connection = configured_connection()
    return (connection.model[:100] or "the configured command") if connection else RECOMMENDED_MODEL
