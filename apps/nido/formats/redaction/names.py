"""Telling from a name, such as `DB_PASSWORD_PROD` or `dbpass`, what kind of secret it holds."""

import re
from dataclasses import dataclass
from functools import lru_cache

from nido.formats.redaction import patterns

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORD = r"[a-z]*(?:pass ?(?:word|wd|phrase|code)|(?<!by)(?<!com)(?<!sur)(?<!ask)pass|pwd?)"
_KEY = r"[a-z]*(?:secret(?: ?key)?|token|credentials?|creds|psk|(?:api|access|private|license|master|auth) ?key)"
_SECRET_WORDS = re.compile(rf".*\b(?:(?P<password>{_PASSWORD})|(?P<key>{_KEY})|key|auth|salt)\b(?P<suffix>.*)")
_COPY_SUFFIX = re.compile(r"(?: (?:prod(?:uction)?|stag(?:e|ing)|dev|test|qa|live|local|ci|old|new|value|v))*")
# A name with one of these suffixes holds a fact about the secret, as `token_url` does.
_FACT_SUFFIX = re.compile(
    r"\b(?:id|name|file|path|dir|ur[il]|arn|ref|type|address|hash|version|prefix|field|label|error|at|algorithm)s?$"
)
_NOT_SECRET = re.compile(r"\b(?:pub(?:lic|lishable)?|page|cache|idempotency) ?(?:key|token)")


@dataclass(frozen=True)
class SecretName:
    is_password: bool  # people choose passwords, so they can be short; keys and tokens are generated
    is_certain: bool  # false if the name often means something else, as `key`, `pass` and `token_limit` do


@lru_cache(maxsize=4096)
def parse_name(name: str) -> SecretName | None:
    """Return the kind of secret that a variable or field of this name may hold, or None if it holds none."""
    words = " ".join(_WORD.findall(name)).lower()
    found = _SECRET_WORDS.match(words)
    if not found or _FACT_SUFFIX.search(found["suffix"]) or _NOT_SECRET.search(words):
        return None
    is_prefixed_key = bool(re.search(r"(?:api|access|private|secret|license|master|auth) key", words))
    is_vague = words in ("pass", "pwd") or not (found["password"] or found["key"] or is_prefixed_key)
    return SecretName(
        bool(found["password"]), is_certain=not is_vague and bool(_COPY_SUFFIX.fullmatch(found["suffix"]))
    )


def is_secret_name(name: str) -> bool:
    """Say whether a key or variable of this name holds a secret: `accessToken` does, `max_tokens` does not."""
    parsed = parse_name(name)
    return bool(patterns.ENDS_IN_SECRET_NAME.search(name) or (parsed and parsed.is_certain))
