"""The models that Nido can reach: the one that the settings name, and the coding agents on PATH."""

import os
from dataclasses import replace
from hashlib import sha256
from urllib.parse import urlsplit

from django.conf import settings

from nido.llm.prices import RECOMMENDED_MODEL
from nido.llm.transports.agents import AGENTS
from nido.llm.transports.types import ANTHROPIC_URL, Connection


def configured_connection() -> Connection | None:
    kind = settings.JUDGE["kind"]
    if not kind:
        return None
    default = AGENTS[kind].default_model if kind in AGENTS else RECOMMENDED_MODEL if kind == "anthropic" else ""
    return replace(Connection(**settings.JUDGE), model=settings.JUDGE["model"] or default)


def agent_connections() -> dict[str, Connection]:
    """Return a connection for each agent that a page may choose, whether or not it is installed."""
    agents = AGENTS if settings.OFFERS_AGENTS else {}
    return {name: Connection(name, agent.default_model) for name, agent in agents.items()}


def start_isolation_checks() -> None:
    """Check the agents in the background, so that the first page knows which one it can offer."""
    for name, agent in AGENTS.items():
        if settings.OFFERS_AGENTS or settings.JUDGE["kind"] == name:
            agent.check_isolation()


def model_name(connection: Connection | None) -> str:
    """Return the name that is shown in estimates and stored with answers."""
    if connection is None:
        return RECOMMENDED_MODEL
    model = connection.model[:100]
    if agent := AGENTS.get(connection.kind):
        return f"{agent.label} ({model})" if model else agent.label
    return model or "the configured command"


def server_name(connection: Connection) -> str:
    """Return the host that gets the requests, with its port. It is empty for an agent that talks to its vendor."""
    agent = AGENTS.get(connection.kind)
    url = os.environ.get(agent.url_variable, "") if agent else connection.base_url or ANTHROPIC_URL
    return urlsplit(url).netloc.rpartition("@")[2]


def describe_payer(connection: Connection) -> str:
    """Return the sentences that answer "Who pays?". Variables are in backticks."""
    if connection.kind == "command":
        return "Whichever account the command uses."
    if not (agent := AGENTS.get(connection.kind)):
        if connection.api_key:
            return "The account of the API key that Nido was started with."
        return f"Whoever runs {server_name(connection)}. Nido has no API key for it."
    if not (variable := agent.find_account_variable()):
        return (
            f"The account that {agent.label} is logged in to, such as your subscription. Nido’s environment has no "
            f"key for it, but Nido cannot see a key that is set in {agent.label}’s own settings."
        )
    if "_USE_" in variable:
        return f"Your cloud account, because `{variable}` is set."
    return (
        f"The API key in `{variable}`. A key in the environment is billed before a subscription. "
        "To use your subscription, start Nido without it."
    )


def identify_recipient(connection: Connection) -> str:
    """Return a text that changes when someone else would get the turns, or an agent would bill another account."""
    if connection.kind == "command":  # hashed, because a command may hold a key
        return f"command {sha256(connection.command.encode()).hexdigest()[:16]}"
    account = AGENTS[connection.kind].find_account_variable() if connection.kind in AGENTS else ""
    return " ".join(filter(None, [connection.kind, server_name(connection), account]))
