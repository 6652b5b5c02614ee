"""Redacting stored values again, and following each secret into the text that was derived from them."""

import re
import string
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from nido.formats.redaction import REDACTED, has_secret_value, is_secret_name, redact
from nido.formats.redaction.placeholders import looks_generated, looks_like_password

_SHORTEST_PART = 6  # of a secret, when a derived text was cut in the middle of it


class StoredTextRedactor:
    """Redacts strings, and the lists and dictionaries that hold them.

    Pass it the imported values first. A title or a rule can quote a secret without the name that gave it away, so
    the secrets found in those are hidden in derived values wherever they stand.
    """

    def __init__(self) -> None:
        self._secrets: set[str] = set()

    def redact_imported(self, value: Any) -> Any:
        if isinstance(value, dict):  # a tool call's arguments
            secret_fields = [name for name in value if is_secret_name(name)] + ["value"] * has_secret_value(value)
            self._remember(*(str(value[name]) for name in secret_fields))
            value = value | dict.fromkeys(secret_fields, REDACTED)
        return _map_strings(value, self._redact_and_remember)

    def redact_derived(self, value: Any) -> Any:
        return self.hide_known(_map_strings(value, redact))

    def hide_known(self, value: Any) -> Any:
        """Hide the secrets that the imported values held, and nothing else. Files' bytes are searched too."""
        return _map_strings(value, self._hide_known_in, (str, bytes)) if self._secrets else value

    def _hide_known_in(self, text: str | bytes) -> str | bytes:
        if isinstance(text, bytes):
            return self._known.sub(REDACTED, text.decode("latin-1")).encode("latin-1")  # keeps every other byte
        return self._known.sub(REDACTED, text)

    @cached_property
    def _known(self) -> re.Pattern[str]:
        whole = map(re.escape, sorted(self._secrets, key=len, reverse=True))
        cut_short = (rf"{re.escape(secret[:_SHORTEST_PART])}[!-~]{{0,200}}+(?=…|\Z)" for secret in self._secrets)
        return re.compile("|".join([*whole, *cut_short]), re.IGNORECASE)

    def _redact_and_remember(self, text: str) -> str:
        if (redacted := redact(text)) != text:
            self._remember(*_find_removed(text, redacted))
        return redacted

    def _remember(self, *secrets: str) -> None:
        # A password that is a plain word, such as "postgres", has other uses, and those must stay.
        for secret in (each.strip(string.punctuation) for each in secrets):
            if looks_like_password(secret) or looks_generated(secret):
                self._secrets.add(secret)


def _find_removed(text: str, redacted: str) -> Iterator[str]:
    """Yield each part of the text that a marker replaces in its redacted form."""
    first, *kept_parts = redacted.split(REDACTED)
    position = len(first)
    for kept in kept_parts:
        end = text.find(kept, position + 1) if kept else len(text)
        yield text[position:end]
        position = end + len(kept)


def _map_strings(value: Any, function: Callable[[Any], Any], types: tuple[type, ...] = (str,)) -> Any:
    """Apply a function to each string in a value. The keys of dictionaries stay."""
    if isinstance(value, list | tuple):
        return [_map_strings(each, function, types) for each in value]
    if isinstance(value, dict):
        return {key: _map_strings(each, function, types) for key, each in value.items()}
    return function(value) if isinstance(value, types) else value
