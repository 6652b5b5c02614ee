"""Ask a language model one question, over whichever transport is configured."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from nido.llm.transports import anthropic, command, openai
from nido.llm.transports.exchange import Connection, Reply, TransportError

__all__ = ["Connection", "Reply", "TransportError", "ask"]


def ask(
    connection: Connection,
    prompt: str,
    schema: dict[str, Any],
    *,
    max_tokens: int,
    sleep: Callable[[float], object] = time.sleep,
) -> Reply:
    """The reply is unchecked. One that was cut off or declined is returned too, because its tokens were spent."""
    # A pasted key often ends in a newline, and a truncated transcript can hold half an emoji.
    connection = replace(connection, api_key=connection.api_key.strip())
    prompt = prompt.encode(errors="replace").decode()
    match connection.kind:
        case "anthropic":
            return anthropic.ask(connection, prompt, schema, max_tokens, sleep)
        case "openai":
            return openai.ask(connection, prompt, schema, max_tokens, sleep)
        case "command":
            return command.ask(connection, prompt)
    raise TransportError(f"Nido knows no kind of connection called {connection.kind!r}.", lasting=True)
