"""The transport for chat completions, as served by OpenAI, Ollama, llama.cpp and other compatible servers."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import openai
from openai.types.chat import ChatCompletion

from nido.llm.transports.http_client import CONNECT_TIMEOUT, MAX_RETRIES, ModelHttpClient
from nido.llm.transports.http_errors import translate_errors
from nido.llm.transports.types import Connection, Reply, TransportError

_SCHEMA_ERROR = re.compile(r"response.?format|schema|structured.output|grammar", re.IGNORECASE)


def ask(connection: Connection, prompt: str, schema: dict[str, Any], max_tokens: int) -> Reply:
    request: dict[str, Any] = {
        "model": connection.model,
        "messages": [{"role": "user", "content": prompt}],
        # The older name is tried first: OpenAI rejects it with an error, but Ollama silently ignores the newer one.
        "max_tokens": max_tokens,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}},
    }
    with _open_client(connection, MAX_RETRIES) as client:
        while True:  # each fallback removes its own cause, so it happens at most once
            try:
                return _read_reply(client.chat.completions.create(**request))
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if "max_tokens" in request and "max_completion_tokens" in error.response.text:
                    request["max_completion_tokens"] = request.pop("max_tokens")
                elif "response_format" in request and _SCHEMA_ERROR.search(error.response.text):
                    del request["response_format"]
                    instruction = f"Answer with nothing but JSON that fits this schema:\n{json.dumps(schema)}"
                    request["messages"] = [{"role": "user", "content": f"{prompt}\n\n{instruction}"}]
                else:
                    raise


def check(connection: Connection) -> None:
    """List the server's models, which is free. Raise a TransportError if that fails."""
    with _open_client(connection, max_retries=0) as client:
        client.get("/models", cast_to=httpx2.Response, options={"timeout": CONNECT_TIMEOUT})  # any body will do


def _read_reply(completion: ChatCompletion) -> Reply:
    content: Any = completion.choices[0].message.content or ""
    # Some servers send a list of parts, with the model's thinking in one of them.
    text = content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")
    if not (usage := completion.usage):
        return Reply(text, None)
    tokens = usage.total_tokens or (usage.prompt_tokens or 0) + (usage.completion_tokens or 0)
    return Reply(text, int(tokens) or None)  # servers that do not count report zero


@contextmanager
def _open_client(connection: Connection, max_retries: int) -> Iterator[openai.OpenAI]:
    url, key = connection.base_url.strip().rstrip("/").removesuffix("/chat/completions"), connection.api_key
    if not url:  # no default, or a forgotten setting would send text meant for a local model elsewhere
        raise TransportError(
            "The server's address is not set. Ollama's is http://localhost:11434/v1.", is_permanent=True
        )
    has_path = "/" in url.partition("://")[2]
    url = url if has_path else f"{url}/v1"
    with (
        ModelHttpClient(url, {"authorization": f"Bearer {key}"} if key else {}, openai.OpenAIError) as http,
        translate_errors(openai, openai.OpenAIError, key),
    ):
        # The package requires a key, but the HTTP client decides which one is sent.
        yield openai.OpenAI(api_key="unused", base_url=url, http_client=http, max_retries=max_retries)
