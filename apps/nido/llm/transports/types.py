"""The types that all transports share."""

from dataclasses import dataclass, field

ANTHROPIC_URL = "https://api.anthropic.com"
MAX_QUOTE_LENGTH = 300


@dataclass(frozen=True)
class Connection:
    kind: str  # a value of NIDO_JUDGE
    model: str = ""
    base_url: str = ""
    api_key: str = field(default="", repr=False)
    command: str = ""


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int | None  # input plus output; None if the transport does not count them


class TransportError(Exception):
    """The model gave no reply. The flag is true if a retry cannot succeed until a person changes something."""

    def __init__(self, message: str, *, is_permanent: bool, status: int | None = None, tokens: int = 0) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent
        self.status = status  # the HTTP status, if a server answered
        self.tokens = tokens  # what the failed call says that it used


def append_output(sentence: str, output: str, key: str) -> str:
    """Return the sentence followed by another program's output, on one short line and with the API key removed."""
    if key:
        output = output.replace(key, "[key]")
    output = " ".join(output.split())[:MAX_QUOTE_LENGTH]
    return f"{sentence} It said: {output}" if output else sentence
