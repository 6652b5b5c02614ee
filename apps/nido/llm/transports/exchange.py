"""What every transport is given, gives back and raises."""

from dataclasses import dataclass, field
from typing import Literal

LONGEST_QUOTE = 300


@dataclass(frozen=True)
class Connection:
    kind: Literal["anthropic", "openai", "command"]
    model: str = ""
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    command: str = ""


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None  # in and out together


class TransportError(Exception):
    """There is no reply. It is `lasting` if asking again is pointless until a person changes something."""

    def __init__(self, message: str, *, lasting: bool) -> None:
        super().__init__(message)
        self.lasting = lasting


def quoting(sentence: str, words: str, key: str) -> str:
    """Add another program's words to a sentence: on one short line, and without the key, which some echo."""
    if key:
        words = words.replace(key, "[key]")
    words = " ".join(words.split())[:LONGEST_QUOTE]
    return f"{sentence} It said: {words}" if words else sentence
