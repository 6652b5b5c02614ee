"""Finding the names of secrets in a text, and hiding the value that stands beside each."""

import re
from collections.abc import Iterator
from typing import AnyStr

from nido.formats.redaction import syntaxes
from nido.formats.redaction.names import SecretName, parse_name
from nido.formats.redaction.patterns import REDACTED
from nido.formats.redaction.placeholders import is_literal, looks_generated, looks_like_password

Span = tuple[int, int]

# A part of each name. Some start at a rare letter and look back, which is twice as fast as trying the whole word.
_NAME_HINT = re.compile(
    rb"key|ken(?<=token)|pass|pw|psk|cre[td]|uth(?<=auth)(?!or)|lt(?<=salt)|fied(?<=identified)|gin(?<=login)"
    rb"|g(?<=log) in"
)
_REST_OF_NAME = re.compile(rb"[\w-]{0,60}")
_CJK_PASSWORDS = ["パスワード", "パスフレーズ", "暗証番号", "密码", "密碼", "口令"]
_CJK_KEYS = ["トークン", "シークレット", "キー", "鍵", "密钥", "秘钥", "密鑰", "金鑰", "令牌"]
_CJK_NAME = re.compile("|".join(_CJK_PASSWORDS + _CJK_KEYS))
_LOGIN_WORDS = ("login", "log in", "auth", "creds", "credential", "credentials")
_PASSWORD = SecretName(is_password=True, is_certain=True)
_CONTEXT = 200  # how far to look back from a name


def hide_named_values(text: str) -> str:
    """Replace each value that a name beside it marks as a secret."""
    lowered = text.encode("ascii", "replace").lower()  # one byte for each character, so the positions agree
    if text.isascii() and not _NAME_HINT.search(lowered):
        return text
    pieces, position = [], 0
    for start, end in sorted([*_find_english(text, lowered), *_find_cjk(text)]):
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def _find_english(text: str, lowered: bytes) -> Iterator[Span]:
    position = 0
    while hint := _NAME_HINT.search(lowered, position):
        backwards = lowered[max(hint.start() - 60, 0) : hint.start()][::-1]
        start = hint.start() - _skip(_REST_OF_NAME, backwards, 0)
        position = end = _skip(_REST_OF_NAME, lowered, hint.end())
        word, span = text[start:end], None
        if word.lower() == "identified":
            span = _match_syntaxes(syntaxes.AFTER_IDENTIFIED, _PASSWORD, text, start, end)
        elif word.lower().endswith(_LOGIN_WORDS):
            span = _match_syntaxes(syntaxes.AFTER_LOGIN, _PASSWORD, text, start, end)
        is_test_result = text.startswith("PASS:", start)
        if word.lower() == "key" and lowered.endswith((b"api ", b"access ", b"secret ", b"private "), 0, start):
            word = "secret_key"
        if not span and not is_test_result and (name := parse_name(word)):
            span = _match_syntaxes(syntaxes.AFTER_NAME, name, text, start, end) or _match_value_before(
                name, text, start
            )
        if span:
            yield span
            position = max(position, span[1])


def _find_cjk(text: str) -> Iterator[Span]:
    position = 0
    while not text.isascii() and (word := _CJK_NAME.search(text, position)):
        name, position = SecretName(is_password=word[0] in _CJK_PASSWORDS, is_certain=True), word.end()
        if span := _match_syntaxes(syntaxes.AFTER_CJK_NAME, name, text, *word.span()):
            yield span
            position = span[1]


def _match_syntaxes(
    candidates: list[syntaxes.Syntax], name: SecretName, text: str, start: int, end: int
) -> Span | None:
    """Return the place of the secret whose name is at `start:end`, if it is written in one of these syntaxes."""
    for syntax in candidates:
        found = syntax.after.match(text, end)
        span = found and _find_secret(found, name, takes_words=syntax.takes_words)
        if span and syntax.before.search(text, max(start - _CONTEXT, 0), start):
            return span
    return None


def _match_value_before(name: SecretName, text: str, start: int) -> Span | None:
    """Return the place of a secret that is written before its name."""
    before = text[max(start - _CONTEXT, 0) : start]
    if "value" in before and (found := syntaxes.VALUE_FIELD_BEFORE.search(text, start - len(before), start)):
        return _find_secret(found, name, takes_words=True)
    if syntaxes.SENTENCE_LINK.search(before[-30:]) and (
        found := syntaxes.SENTENCE_BEFORE.search(text, start - len(before), start)
    ):
        return _find_secret(found, name, takes_words=False)
    return None


def _find_secret(found: re.Match[str], name: SecretName, *, takes_words: bool) -> Span | None:
    """Return the place of the matched value if it is a secret. The vaguer the name, the more it must look like one."""
    group = "quoted" if found.groupdict().get("quoted") else "bare"
    (start, end), value = found.span(group), found[group][:200]
    if takes_words and name.is_certain and " " not in value and value.isascii():
        is_secret = len(value) >= (4 if name.is_password else 8)
    elif name.is_password or found.string[end : end + 2] == "…":  # a key that was cut short no longer looks generated
        is_secret = looks_like_password(value)
    else:
        is_secret = looks_generated(value) or (name.is_certain and len(value) >= 8 and looks_like_password(value))
    if not (is_secret and is_literal(value)):
        return None
    return start, _skip(syntaxes.REST_OF_BARE_VALUE, found.string, end) if group == "bare" else end


def _skip(pattern: re.Pattern[AnyStr], text: AnyStr, position: int) -> int:
    """Return the position after whatever the pattern matches there."""
    found = pattern.match(text, position)
    return found.end() if found else position
