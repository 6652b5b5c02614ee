"""Chat completions, as served by OpenAI, Ollama, llama.cpp and the many others that copy them."""

import json
import re
from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from nido.llm.transports.endpoint import Endpoint
from nido.llm.transports.exchange import Connection, Reply, TransportError
from nido.llm.transports.rejections import Rejection

ABOUT_THE_SCHEMA = re.compile(r"response.?format|schema|structured.output|grammar", re.IGNORECASE)


class Part(msgspec.Struct):
    type: str
    text: str = ""


class Message(msgspec.Struct):
    content: str | list[Part] | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class Choice(msgspec.Struct):
    message: Message


class Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    def total(self) -> int | None:
        # Servers that do not count report zero.
        return self.total_tokens or (self.prompt_tokens or 0) + (self.completion_tokens or 0) or None


class Completion(msgspec.Struct):
    choices: Annotated[list[Choice], msgspec.Meta(min_length=1)]
    usage: Usage | None = None


def ask(
    connection: Connection, prompt: str, schema: dict[str, Any], max_tokens: int, sleep: Callable[[float], object]
) -> Reply:
    headers = {"authorization": f"Bearer {connection.api_key}"} if connection.api_key else {}
    endpoint = Endpoint(_url(connection.base_url), headers, connection.api_key, sleep)
    request: dict[str, Any] = {
        "model": connection.model,
        "messages": [{"role": "user", "content": prompt}],
        # The older name goes first: OpenAI objects to it aloud, whereas Ollama silently ignores the newer one.
        "max_tokens": max_tokens,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}},
    }
    while True:  # each fallback removes its own cause, so it happens at most once
        try:
            completion = endpoint.post(request, Completion)
        except Rejection as rejection:
            if rejection.status not in (400, 422):
                raise
            if "max_tokens" in request and "max_completion_tokens" in rejection.body:
                request["max_completion_tokens"] = request.pop("max_tokens")
            elif "response_format" in request and ABOUT_THE_SCHEMA.search(rejection.body):
                del request["response_format"]
                request["messages"] = [{"role": "user", "content": _with_schema(prompt, schema)}]
            else:
                raise
        else:
            return Reply(completion.choices[0].message.text(), completion.usage.total() if completion.usage else None)


def _url(base_url: str) -> str:
    base_url = base_url.strip().rstrip("/").removesuffix("/chat/completions")
    if not base_url:  # no default, or a forgotten setting would send transcripts meant for a local model elsewhere
        raise TransportError("The server's address is not set. Ollama's is http://localhost:11434/v1.", lasting=True)
    has_path = "/" in base_url.partition("://")[2]
    return f"{base_url}/chat/completions" if has_path else f"{base_url}/v1/chat/completions"


def _with_schema(prompt: str, schema: dict[str, Any]) -> str:
    return f"{prompt}\n\nAnswer with nothing but JSON that fits this schema:\n{json.dumps(schema)}"
