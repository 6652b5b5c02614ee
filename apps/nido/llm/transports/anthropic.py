"""The transport for the Anthropic Messages API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
import httpx2

from nido.llm.transports.http_client import CONNECT_TIMEOUT, MAX_RETRIES, ModelHttpClient
from nido.llm.transports.http_errors import translate_errors
from nido.llm.transports.types import ANTHROPIC_URL, Connection, Reply, TransportError

_MAX_RETRY_AFTER = 120  # seconds, as in the `openai` package


class _Client(anthropic.Anthropic):
    """Gives up when the server asks for a long wait. The package would make a worker sleep for all of it."""

    def _should_retry(self, response: httpx2.Response) -> bool:
        is_long_wait = (self._parse_retry_after_header(response.headers) or 0) > _MAX_RETRY_AFTER
        return not is_long_wait and super()._should_retry(response)


def ask(connection: Connection, prompt: str, schema: dict[str, Any], max_tokens: int) -> Reply:
    with _open_client(connection, MAX_RETRIES) as client:
        # No temperature or thinking setting: each is an error on some current model.
        message = client.messages.create(
            model=connection.model,
            max_tokens=max_tokens,
            messages=[{"role": "user", "content": prompt}],
            output_config={"format": {"type": "json_schema", "schema": schema}},
        )
        text = "".join(block.text for block in message.content if block.type == "text")
        if not (usage := message.usage):
            return Reply(text, None)
        cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
        return Reply(text, usage.input_tokens + cached + usage.output_tokens)


def check(connection: Connection) -> None:
    """Look the model up, which is free. Raise a TransportError if that fails."""
    with _open_client(connection, max_retries=0) as client:
        client.models.with_raw_response.retrieve(connection.model, timeout=CONNECT_TIMEOUT)


@contextmanager
def _open_client(connection: Connection, max_retries: int) -> Iterator[anthropic.Anthropic]:
    if not (key := connection.api_key):
        raise TransportError("The Anthropic API needs a key, and none is set.", is_permanent=True)
    url = (connection.base_url.strip() or ANTHROPIC_URL).rstrip("/").removesuffix("/v1")
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
    with (
        ModelHttpClient(url, headers, anthropic.AnthropicError) as http,
        translate_errors(anthropic, anthropic.AnthropicError, key),
    ):
        yield _Client(api_key=key, base_url=url, http_client=http, max_retries=max_retries, open_telemetry=False)
