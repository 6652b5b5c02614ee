"""The transport that asks Claude Code."""

import json
import re
from typing import Any

import msgspec

from nido.llm.transports.agents.base import AgentProgram
from nido.llm.transports.types import Reply

# It replaces the agent's own, which is long and describes this machine.
_SYSTEM_PROMPT = "Follow the instructions in the message, and answer in the given schema."


class _Usage(msgspec.Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int = 0


class _Result(msgspec.Struct):
    subtype: str = ""
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    structured_output: Any = None
    usage: _Usage | None = None


class ClaudeCode(AgentProgram):
    program, label, vendor, default_model = "claude", "Claude Code", "Anthropic", "haiku"
    help_arguments = ("--help",)
    required_flags = (
        "--safe-mode",
        "--tools",
        "--strict-mcp-config",
        "--no-session-persistence",
        "--json-schema",
        "--system-prompt",
    )
    account_variables = (
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_API_KEY",
    )
    url_variable = "ANTHROPIC_BASE_URL"

    def ask(self, model: str, prompt: str, schema: dict[str, Any]) -> Reply:
        arguments = ["-p", "--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
        arguments += ["--model", model, "--system-prompt", _SYSTEM_PROMPT]
        arguments += ["--output-format", "json", "--json-schema", json.dumps(schema)]
        # Claude Code attaches the file that " @path" names. Users' text is JSON, where the escape means the same.
        output, errors = self.run(arguments, re.sub(r"(?<=\s)@", r"\\u0040", prompt))
        try:
            result = msgspec.json.decode(output, type=_Result)
        except msgspec.DecodeError:
            raise self.build_error(errors or output, None) from None
        tokens = sum(filter(None, msgspec.structs.astuple(result.usage))) if result.usage else None
        answer = result.result if result.structured_output is None else json.dumps(result.structured_output)
        if result.is_error or not answer:
            raise self.build_error(result.result or " ".join(result.errors) or errors or result.subtype, tokens)
        return Reply(answer, tokens)
