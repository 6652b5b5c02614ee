"""Telling a secret from the placeholder, code or path that can stand in the same place."""

import re

from nido.formats.redaction import patterns
from nido.formats.redaction.patterns import REDACTED

_PLACEHOLDER = re.compile(
    r"(?i)\\?\$[{(]|\\?\$(?-i:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_:]*|\d)$|[{<\[(]|%[(\w]\w*[%)]|%s$"
    r"|[*x.…-]+$|your[_ -]|.*\.\.\.$"
    r"|(?:true|false|null|none|nil|undefined|yes|no|on|off|str|string|bytes|int|bool|boolean|number|any"
    r"|required|optional|include|omit|same-origin|inherit|read|write"
    r"|empty|missing|unset|invalid|incorrect|expired|bearer|basic)\W?$"
)
_CODE_OR_PATH = re.compile(
    r"(?i)[&*!]?[a-z_]+\d?(?:\??\.[a-z_]+\d{0,2})+\W?$|(?:~|\.{0,2})/[\w.-]+/|[a-z]:[/\\]|https?://"
    r"|[a-z_&*]{0,60}(?:password|passwd|secret|token|key|credential)[a-z_]{0,60}\W?$"
)
_RANDOM_LOOKING = re.compile(r"\d[A-Za-z]|[A-Za-z][_-]?\d|[!@#$%^+=]\w|^\d{12}|^[A-Za-z]{24,}$")
_BRACKETED_NAMES = re.compile(r"(?:[{<\[(]++[\w.,:|/*$…-]*+[}>\])]++[A-Za-z_.:/-]*+)++")
_PATTERN_OR_TEMPLATE = re.compile(r"\s|a-z|A-Z|0-9|\\[wdsS]|^\(\?|^\{[{\"\\]|^\{[\w.]++[(\[]|\[REDACTED\]|^.{0,3}$")
_BASE64_AFTER_SLASH = re.compile(r"(?=.*(?:[+=]|\d[A-Z][a-z]*\d|[a-z]\d+[A-Z]|[A-Z]\d+[a-z]))/[A-Za-z0-9+/]++=*$")
_PORT = re.compile(r"(?i)(?:\d{0,5}|\w*port|\$\w+|[%:*]\w*)(?:[/?#\\]|(?<=\d)[,;)\]|`])")
_REFERENCE = re.compile(
    r"\$[{(]|\{\{|://|\[REDACTED|^[A-Z]+(?:_[A-Z\d]+)+$|^[-@#]|\.[a-z]{1,4}(?::\d+)*$|^\w+=[\w%]|\.\*|@\d+\.\d"
)
_MIXED = re.compile(r"(?=[!-~]*$)(?=.*[A-Za-z])(?:.*\d|.+[!@#$%^&*]\w)")
# An algorithm, a version, a quantity, a name such as Web3Auth, or words and numbers joined by punctuation.
_TECHNICAL_TERM = re.compile(
    r"(?i:(?:sha|md|aes|rsa|base|utf|argon|pbkdf|ed|x|hs|rs|es|oauth|secp|password|u?int|python|v)-?\d[\w.-]{0,7}|\d+[a-z]{1,7})"
    r"|(?:[A-Z][a-z]+)+\d(?:[A-Z][a-z]+)+"
    r"|(?:[a-z]+\d{0,3}|[A-Z]+\d{0,3}|\d+)(?:[_./:-]+(?:[A-Za-z]+\d{0,3}|\d+))+"
)
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_DATABASE_SCHEME = re.compile(r"(?:postgres|postgresql|mysql|mariadb|mongodb|rediss?|amqps?)(?:\+\w+)?$")


def is_literal(value: str) -> bool:
    """Say whether a value is written out, and is no placeholder, variable, path or URL."""
    return not (_is_literal_placeholder(value) or _is_code_or_path(value) or _REFERENCE.search(value))


def looks_like_password(value: str) -> bool:
    """Say whether a value mixes letters with digits or symbols, as a chosen password does and a word does not."""
    return len(value) >= 6 and bool(_MIXED.match(value)) and not _TECHNICAL_TERM.fullmatch(value)


def looks_generated(value: str) -> bool:
    """Say whether a value is long, and changes between capitals, small letters and digits as often as a key does."""
    runs = _RUN.findall(value)
    length = sum(map(len, runs))
    if re.fullmatch(r"[\da-f]{32,}", value):
        return True
    if value.isalpha():
        return value.isascii() and 20 <= length < 3.4 * len(runs)
    return 14 <= length < 3.2 * len(runs) and looks_like_password(value)


def hide_unless_placeholder(match: re.Match[str]) -> str:
    return match[0] if _PLACEHOLDER.match(match[2]) else match[1] + REDACTED


def hide_unless_description(match: re.Match[str]) -> str:
    """Redact what follows "the password is", unless it says how the password is kept, as "base64-encoded" does."""
    return match[0] if re.fullmatch(r"[\w-]+-[a-z]+ed\W?", match[2]) else hide_unless_placeholder(match)


def hide_literal(match: re.Match[str]) -> str:
    return match[0] if _is_literal_placeholder(match[2]) or not match[2].strip() else match[1] + REDACTED


def hide_unless_port(match: re.Match[str]) -> str:
    """Redact a URL's password unless it is a port, as in `host:3000/@scope`. A database URL has no `@` in its path."""
    is_database = _DATABASE_SCHEME.search(match.string, max(match.start() - 30, 0), match.start())
    if _PORT.match(match[2]) and (not is_database or "=" in match[2].rstrip("=")):
        return match[0]
    return hide_literal(match)


def hide_value_below(match: re.Match[str]) -> str:
    """Redact a secret that stands on the lines under its name."""

    def hide_line(line: re.Match[str]) -> str:
        value = line[0].strip("\"'")
        is_password = match["name"].lower().startswith(("passw", "passp"))
        is_random = len(value) >= 8 and " " not in value and _RANDOM_LOOKING.search(value)
        if not (is_password or is_random) or _is_literal_placeholder(value) or _is_code_or_path(value):
            return line[0]
        return line[0].replace(value, REDACTED) if value else line[0]

    lead = match.string[match.start() : match.start("lines")]
    if match["name"].lower() == "pass":
        return match[0]  # test runners print "PASS:"
    return lead + re.sub(r"\S(?:[^\r\n]*\S)?", hide_line, match["lines"])


def hide_cookie(match: re.Match[str]) -> str:
    return match[0] if _PLACEHOLDER.match(match[2].partition("=")[2]) else match[1] + REDACTED


def hide_credential(match: re.Match[str]) -> str:
    credential = match[2].rstrip(".")
    is_a_word = re.fullmatch(r"[A-Z]?[a-z_./-]{0,19}|[A-Z_]+", credential) or _CODE_OR_PATH.match(credential)
    return match[0] if is_a_word else hide_unless_placeholder(match)


def hide_value(match: re.Match[str]) -> str:
    group = next(name for name in ("quoted", "shell", "bare") if match[name])
    lead = match.string[match.start() : match.start(group)]
    if _is_secret(match):
        return lead + REDACTED
    # A harmless value can hold an assignment of its own, as a URL does.
    return lead + patterns.NESTED_ASSIGNMENT.sub(hide_unless_placeholder, match[group])


def _is_secret(match: re.Match[str]) -> bool:
    name, sign, value = match["name"], match["sign"], match["quoted"] or match["shell"] or match["bare"]
    following = match.string[match.end() : match.end() + 1]
    is_placeholder = _is_literal_placeholder(value) if match["quoted"] else _PLACEHOLDER.match(value)
    if is_placeholder or not any(character.isalnum() for character in value):
        return False
    is_password = name.lower().startswith(("passw", "passp", "pwd")) or (name == "PASS" and sign == "=")
    is_random = len(value) >= 8 and " " not in value and bool(_RANDOM_LOOKING.search(value))
    if name.lower() == "pass" and not is_password and not match["quoted"]:
        return False  # test runners print "PASS: name"
    if match["quoted"]:
        if value != value.strip() or value.startswith(("http://", "https://")):
            return False  # the text between two strings, as in "password: " + name + "!"
        is_phrase = " " in value or not value.isascii()
        return is_password or is_random or (not is_phrase and name.lower() not in ("_key", "pass") and len(value) >= 8)
    if match["shell"]:
        return not re.match(r"[a-z_]+(?:\.[a-z_]+)*[(\[]|[a-z_]+\.[a-z_.]+$|password$", value)
    if following in ("(", "[") or _is_code_or_path(value):
        return False
    if is_random or (is_password and (sign in ("=", " ") or any(character.isdigit() for character in value))):
        return sign != " " or value.rstrip(".") not in ("flag", "option", "is", "and", "or", "to")
    if sign == "=" and name.isupper() and name != "_KEY":
        return not value.isdigit()
    return is_password and ":" in sign and following in ("", "\r", "\n") and value[-1].isalnum()


def _is_literal_placeholder(value: str) -> bool:
    """Say whether a quoted value is a placeholder. An opening bracket is not enough: generated keys have them too."""
    if value.startswith(("(", "[", "{", "<")):
        return bool(_BRACKETED_NAMES.fullmatch(value) or _PATTERN_OR_TEMPLATE.search(value))
    return bool(_PLACEHOLDER.match(value))


def _is_code_or_path(value: str) -> bool:
    return bool(_CODE_OR_PATH.match(value)) and not _BASE64_AFTER_SLASH.match(value[:200])
