"""Reducing a failed tool call's output to its most useful line, a signature and a class."""

import re
from dataclasses import dataclass

from nido import datafiles
from nido.formats.transcripts.arguments import shorten
from nido.formats.transcripts.excerpt import Action, FailureClass

_KEPT_AT_EACH_END = 1000  # an error is near the start or the end of its output
_MAX_MESSAGE = 300

_PHRASES = datafiles.read_toml(__file__, "signatures.toml")
_CLASSES = {FailureClass(name): list(map(re.compile, phrases)) for name, phrases in _PHRASES["classes"].items()}
_BLOCKED = re.compile("|".join(_PHRASES["blocked"]["openings"]), re.IGNORECASE)

_DECORATION = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|</?(?:tool_use_)?error>")
_EXIT_STATUS = re.compile(r"\A(?:Error: )?Exit code:? -?\d+")
_CHANGING_PARTS = [
    (re.compile(pattern), placeholder)
    for pattern, placeholder in [
        (r"^(?:\(eval\)|(?:/[\w/]+/)?(?:ba|z|da)?sh):(?: ?(?:line )?\d+:)? ", ""),
        (r"^(\S+): (?:command )?not found$", r"command not found: \1"),
        (r"(?:/private)?(?:/tmp|/var/tmp|/var/folders)/[^\s'\":]+|[A-Za-z]:\\[^\s'\"]*\\Temp\\[^\s'\":]+", "<tmp>"),
        (r"/(?:Users|home)/[^/\s]+", "~"),
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?", "<time>"),
        (r"\b\d\d?:\d\d:\d\d(?:\.\d+)?\b|\b(?:\d+(?:\.\d+)? ?(?:ms|s|m|h|seconds?|minutes?))+\b", "<time>"),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b(?:0x)?(?=[a-f]*\d)[0-9a-f]{7,}\b", "<id>"),
        (r"\b[a-z]{2,8}_(?=[A-Za-z]*\d)[A-Za-z0-9]{6,}\b", "<id>"),
        (r"(?i)\b((?:request|trace|job|run|item)[-_ ]?id[=: ]+)[\w-]+", r"\1<id>"),
        (r"(?<=[:#])\d+\b|\b\d{4,}\b|(?<=\bline )\d+|(?<=\bpid )\d+", "<n>"),
        (r"\s+", " "),
    ]
]


@dataclass(frozen=True)
class Diagnosis:
    message: str
    signature: str
    failure_class: FailureClass
    blocked: bool


def diagnose(output: str, action: Action) -> Diagnosis:
    output = _DECORATION.sub("", output)  # first, since a colour code inside a name would hide it from redaction
    if len(output) > 2 * _KEPT_AT_EACH_END:
        # Whole lines only at the far end: a cut one could begin in the middle of a secret.
        output = shorten(output, _KEPT_AT_EACH_END) + "\n" + output[-_KEPT_AT_EACH_END:].partition("\n")[2]
    text = _EXIT_STATUS.sub("", shorten(output, 2 * _KEPT_AT_EACH_END + 1), count=1).strip()
    failure_class, line = _find_error_line(text)
    message = line[:_MAX_MESSAGE] or f"{action.target.partition(' ')[0] or action.tool} failed with no output"
    signature = message
    for volatile, placeholder in _CHANGING_PARTS:
        signature = volatile.sub(placeholder, signature)
    return Diagnosis(message, signature, failure_class, blocked=bool(_BLOCKED.match(text)))


def _find_error_line(text: str) -> tuple[FailureClass, str]:
    lowered = text.lower()
    for failure_class, phrases in _CLASSES.items():
        if starts := [found.start() for phrase in phrases if (found := phrase.search(lowered))]:
            return failure_class, text.split("\n")[lowered.count("\n", 0, min(starts))].strip()
    return FailureClass.UNKNOWN, text.partition("\n")[0].strip()
