"""The Anthropic Messages API."""

from collections.abc import Callable
from typing import Any

import msgspec

from nido.llm.transports.endpoint import Endpoint
from nido.llm.transports.exchange import Connection, Reply, TransportError

BASE_URL = "https://api.anthropic.com"
API_VERSION = "2023-06-01"


class Block(msgspec.Struct):
    type: str
    text: str = ""


class Usage(msgspec.Struct):
    input_tokens: int
    output_tokens: int
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None

    def total(self) -> int:
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return self.input_tokens + cached + self.output_tokens


class Message(msgspec.Struct):
    content: list[Block]
    usage: Usage | None = None


def ask(
    connection: Connection, prompt: str, schema: dict[str, Any], max_tokens: int, sleep: Callable[[float], object]
) -> Reply:
    if not connection.api_key:
        raise TransportError("The Anthropic API needs a key, and none is set.", lasting=True)
    base_url = (connection.base_url.strip() or BASE_URL).rstrip("/").removesuffix("/v1")
    headers = {"x-api-key": connection.api_key, "anthropic-version": API_VERSION}
    # No temperature or thinking setting: each is an error on some current model.
    request = {
        "model": connection.model,
        "max_tokens": max_tokens,
        "messages": [{"role": "user", "content": prompt}],
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
    }
    message = Endpoint(f"{base_url}/v1/messages", headers, connection.api_key, sleep).post(request, Message)
    text = "".join(block.text for block in message.content if block.type == "text")
    return Reply(text, message.usage.total() if message.usage else None)
