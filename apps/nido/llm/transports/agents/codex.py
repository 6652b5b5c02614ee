"""The transport that asks Codex."""

import json
from contextlib import suppress
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec

from nido.llm.transports.agents.base import AgentProgram
from nido.llm.transports.types import Reply

# Codex has no one flag for "no tools". It refuses an unknown name after `--disable`, but ignores one in a setting.
_FEATURES_OFF = (
    "unified_exec",
    "view_image",
    "image_generation",
    "browser_use",
    "computer_use",
    "multi_agent",
    "apps",
    "plugins",
    "hooks",
    "memories",
)
_SETTINGS = ('web_search="disabled"', "project_doc_max_bytes=0", *(f"features.{name}=false" for name in _FEATURES_OFF))


class _Detail(msgspec.Struct):
    """An event's item, error or usage. Each fills only its own fields."""

    type: str = ""
    text: str = ""
    message: str = ""
    input_tokens: int = 0  # includes the cached ones
    output_tokens: int = 0


class _Event(msgspec.Struct):
    type: str
    message: str = ""
    item: _Detail | None = None
    error: _Detail | None = None
    usage: _Detail | None = None


class Codex(AgentProgram):
    program, label, vendor = "codex", "Codex", "OpenAI"
    help_arguments = ("exec", "--help")
    required_flags = ("--ephemeral", "--ignore-user-config", "--sandbox", "--disable", "--output-schema")
    account_variables = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN")  # `codex exec` does not use OPENAI_API_KEY
    url_variable = "OPENAI_BASE_URL"

    def ask(self, model: str, prompt: str, schema: dict[str, Any]) -> Reply:
        arguments = ["exec", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--sandbox", "read-only"]
        arguments += ["--disable", "shell_tool", *(word for setting in _SETTINGS for word in ("-c", setting))]
        arguments += ["--model", model] if model else []
        with NamedTemporaryFile("w", prefix="nido-schema-", suffix=".json") as schema_file:
            json.dump(schema, schema_file)
            schema_file.flush()
            output, errors = self.run([*arguments, "--json", "--output-schema", schema_file.name, "-"], prompt)
        answer, problem, tokens = "", "", None
        for event in _parse_events(output):
            if event.item and event.item.type == "agent_message":
                answer = event.item.text
            if event.usage:
                tokens = event.usage.input_tokens + event.usage.output_tokens
            if event.type == "error":  # it may still recover, and answer
                problem = event.message
            if event.error:
                answer, problem = "", event.error.message
        if not answer:
            raise self.build_error(problem or errors.strip().rpartition("\n")[2], tokens)
        return Reply(answer, tokens)


def _parse_events(output: str) -> list[_Event]:
    events = []
    for line in output.split("\n"):
        with suppress(msgspec.DecodeError):
            events.append(msgspec.json.decode(line, type=_Event))
    return events
