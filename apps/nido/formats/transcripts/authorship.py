"""Telling a person's words from a program's."""

import re
from dataclasses import dataclass

_WRAPPER_OPENING = re.compile(
    r"<(system[-_]reminder|system[-_]instructions?|ide_\w+|local-command-caveat|user-prompt-submit-hook"
    r"|session-start-hook|environment_context|user_instructions|turn_aborted)(?: [^<>]{0,200})?>"
)
_PROGRAM_OPENING = re.compile(
    r"<(?:task-notification|local-command-[\w-]+|bash-(?:input|stdout|stderr)|teammate-message|[\w-]+[-_]hook[\w-]*"
    r"|subagent_notification|user_shell_command)[ >]"
    r"|\[Request interrupted"
    r"|Implement the following plan:"
    r"|This session is being continued from a previous conversation"
    r"|Caveat: The messages below were generated"
    r"|Base directory for this skill:"
    r"|(?:Pre|Post|Stop|Subagent|Session|UserPrompt|Permission)[\w:]* (?:hook|operation) "
    r"|Operation (?:stopped|blocked) by hook"
    r"|[^\n]{0,80}:\s*<teammate-message"
    r'|\{"task_id":'
)
_COMMAND_NAME = re.compile(r"<command-name>/?([^<]{1,200})</command-name>")
_BARE_COMMAND = re.compile(r"/[\w:-]+\s*")
_CODEX_REQUEST = re.compile(r"^#+ *My request for Codex:?", re.MULTILINE)

_REFUSAL = "The user doesn't want to"
_REASON_MARKER = re.compile(r"the user said:|provided the following reason for the rejection:")
_GENERATED_REASON = "The user wants to clarify these questions"
_GENERATED_NOTE = "Note: The user's next message may contain"


@dataclass(frozen=True)
class Speech:
    text: str = ""  # empty when no person spoke
    command: str = ""  # the slash command that was run, if any


def hear(raw: str) -> Speech:
    """What the person typed in a `user` record's text."""
    text = _without_wrappers(raw).strip()
    if text.startswith("<command-"):
        name = _COMMAND_NAME.search(text)
        arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
        return Speech(arguments.strip(), name[1] if name else "")
    return Speech() if _PROGRAM_OPENING.match(text) else Speech(text)


def hear_queued(raw: str) -> Speech:
    """The queue holds a slash command as it was typed, not yet in tags."""
    return Speech() if _BARE_COMMAND.fullmatch(raw) else hear(raw)


def hear_codex(raw: str) -> Speech:
    return hear(_CODEX_REQUEST.split(raw, maxsplit=1)[-1])


def is_interrupt(raw: str) -> bool:
    return raw.startswith("[Request interrupted")


def is_refusal(result: str) -> bool:
    return result.startswith(_REFUSAL) or is_interrupt(result)


def refusal_reason(result: str) -> str:
    parts = _REASON_MARKER.split(result, maxsplit=1)
    reason = _without_wrappers(parts[1]).partition(_GENERATED_NOTE)[0].strip() if len(parts) == 2 else ""
    return "" if reason.startswith(_GENERATED_REASON) else reason


def _without_wrappers(text: str) -> str:
    kept, position = [], 0
    while opening := _WRAPPER_OPENING.search(text, position):
        closing = f"</{opening[1]}>"
        end = text.find(closing, opening.end())
        if end < 0:
            break  # never closed: a person is talking about the tag
        kept.append(text[position : opening.start()])
        position = end + len(closing)
    return "".join(kept) + text[position:]
