"""Send a request through the transport that a connection names."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from nido.llm.transports import command
from nido.llm.transports.agents import AGENTS
from nido.llm.transports.types import Connection, Reply, TransportError

__all__ = ["Connection", "Reply", "TransportError", "ask", "check_server"]


def ask(connection: Connection, prompt: str, schema: dict[str, Any], *, max_tokens: int) -> Reply:
    """Return the model's reply, unchecked. A cut-off or declined reply is returned too, because it cost tokens."""
    # A pasted key often ends in a newline, and a truncated transcript can hold half an emoji.
    connection = replace(connection, api_key=connection.api_key.strip())
    prompt = prompt.encode(errors="replace").decode()
    if connection.kind == "command":
        return command.ask(connection, prompt)
    if agent := AGENTS.get(connection.kind):
        return agent.ask(connection.model, prompt, schema)
    reply: Reply = _import_api_transport(connection).ask(connection, prompt, schema, max_tokens)
    return reply


def check_server(connection: Connection) -> None:
    """Raise a TransportError unless the server answers a free request about its models."""
    _import_api_transport(connection).check(replace(connection, api_key=connection.api_key.strip()))


def _import_api_transport(connection: Connection) -> ModuleType:
    """Import the transport on first use, because each vendor's package takes a second or more to load."""
    if connection.kind not in ("anthropic", "openai"):
        raise TransportError(f"Nido knows no kind of connection called {connection.kind!r}.", is_permanent=True)
    return import_module(f"nido.llm.transports.{connection.kind}")
