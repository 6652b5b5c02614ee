"""Options that several commands share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from datetime import UTC, datetime, timedelta

_CURRENT_SESSION = "current"


def add_repo_option(parser: ArgumentParser) -> None:
    parser.add_argument("--repo", required=True, metavar="NAME", help="the repository's name in Nido")


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_transcript_filters(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--session", nargs="?", const=_CURRENT_SESSION, type=_parse_session, metavar="ID", help="only this session")
    add("--since", type=_parse_time, metavar="TIME", help="only what happened since this time: 2026-07-01 or 7d")


def _parse_session(text: str) -> str:
    if text == _CURRENT_SESSION and not (text := os.environ.get("CLAUDE_CODE_SESSION_ID", "")):
        raise ArgumentTypeError("needs an ID here, because CLAUDE_CODE_SESSION_ID is not set")
    return text


def _parse_time(text: str) -> datetime:
    """Parse a time or an age. A time with no offset stays naive, to be read in the repository's time zone."""
    if age := re.fullmatch(r"(\d{1,4}) ?([mhdw])", text):
        unit = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[age[2]]
        return datetime.now(UTC) - timedelta(**{unit: int(age[1])})
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text} is not a time such as 2026-07-01, 2026-07-01T09:00 or 7d") from None
