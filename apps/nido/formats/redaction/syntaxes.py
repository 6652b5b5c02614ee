"""The ways to write a secret after its name: in code, in a configuration file or in a sentence."""

import re
from dataclasses import dataclass

# A syntax is tried only where a name ends, and reads a bounded stretch of text, so hostile text costs linear time.
_BARE = r"(?:(?![&;,][\w.-]{1,40}=|&&|[.,;:?]{1,9}(?:\s|$))[!#-&*-;=?-Z^_a-z~])"
_QUOTE = r"(?:\\?[\"'])"
_QUOTED = (
    r"(?P<quote>\\?[\"'`]|[“「『])(?P<quoted>(?:(?!(?P=quote))[^\r\n“”「」『』…]){1,4000}+)(?=(?P=quote)|[”」』]|…$)"
)
_VALUE = rf"(?:{_QUOTED}|(?:\\?[\"'`]|\*\*)?+(?P<bare>{_BARE}{{1,200}}+)(?![(\[]))"
_WHOLE_VALUE = _VALUE.replace("{1,200}+", "++")  # for syntaxes that check what follows it; they start at a separator
_VALUE_LABEL = rf"(?:{_QUOTE}?(?:value|default){_QUOTE}? {{0,20}}[:=] ?|--value[ =])"
_WORD = r"(?: [\w@'/()-]{1,40}+(?:\.[\w-]{1,40}+){0,4}+)"
_LINK = r"(?: (?:is|was|be|to|as)(?: now| still| just)?:?|:| =)"
_FLAGS = re.ASCII | re.IGNORECASE

REST_OF_BARE_VALUE = re.compile(f"{_BARE}*+")


@dataclass(frozen=True)
class Syntax:
    after: re.Pattern[str]  # from the end of the name to the value, which is the group `quoted` or `bare`
    before: re.Pattern[str]  # what the text before the name must end in
    takes_words: bool  # only a value can stand there, so even a plain word is taken for the secret


def _syntax(after: str, *, before: str = "", takes_words: bool = False) -> Syntax:
    return Syntax(re.compile(after, _FLAGS), re.compile(rf"(?:{before})\Z" if before else "", _FLAGS), takes_words)


# In Japanese and Chinese: a few characters, a particle or a colon, and the value.
_IN_CJK_SENTENCE = _syntax(
    rf"(?: ?[^\s。、，,]{{0,12}}?[はをがに是为為成：]|(?<![ -~]))"
    rf"[ \u3000：:=]{{0,3}}(?:\r?\n)?{_VALUE}"
)
# Within a few words of the name. Only a value that is plainly a key: long, with both capitals and small letters.
_NEARBY = _syntax(
    r"[^\r\n]{1,40}?(?<![\w./+=:(-])(?P<bare>(?=\w{20})(?-i:(?=\w{0,40}?[a-z])(?=\w{0,40}?[A-Z]))[a-z\d]{20,200}+)"
    r"(?![\w/(]|\.\w)"
)

AFTER_CJK_NAME = [_IN_CJK_SENTENCE, _NEARBY]
AFTER_NAME = [
    # DB_PASS=…
    _syntax(rf"(?-i:(?<=[A-Z\d]))=(?!=){_VALUE}", takes_words=True),
    # 'pw' => '…', password: str = "…", env.SECRET || "…"
    _syntax(
        rf"(?:{_QUOTE}\]?)?(?:: ?\w{{1,12}}(?= =))? {{0,20}}(?:=>|:=|[:=]|\|\||\?\?) {{0,20}}N?(?!`){_QUOTED}",
        takes_words=True,
    ),
    # pw: …, ${DB_PASS:-…}
    _syntax(
        rf"(?:\.[\w.]{{1,40}}+(?==)|{_QUOTE}\]?|\*\*|`)?[ \t]{{0,20}}"
        rf"(?:=>|-> |:=|:-|[:=：](?![:=]))(?:\*\*)?[ \t]{{0,20}}{_VALUE}"
    ),
    # `name: DB_PASSWORD` and then `value: …`, as YAML lines, JSON fields or XML attributes
    _syntax(
        rf"{_QUOTE}?(?:[\s,]|\\n){{1,60}}+{_QUOTE}?\w{{0,12}}?value{_QUOTE}? {{0,20}}(?:=>|[:=]) ?{_VALUE}",
        before=rf"(?:name|key){_QUOTE}? *(?:=>|[:=]) *{_QUOTE}?[\w./]*",
        takes_words=True,
    ),
    # The same with another field between them, Terraform's `default = …`, and `--value …`
    _syntax(rf"{_QUOTE}?(?:[\s,{{]{{1,60}}+[\w\"]{{1,20}}+: ?[\w\"]{{1,20}}+)?[\s,{{]{{1,60}}+{_VALUE_LABEL}{_VALUE}"),
    # <entry key="db.password">…</entry>, <key>Password</key><string>…</string>
    _syntax(r"(?:[\"']|(?:[\"']|</key|</name)>\s{0,40}<(?:value|string))?>(?P<bare>[^\s<>]++)(?=</)"),
    # define('DB_PASSWORD', '…'), os.getenv("DB_PASS", "…")
    _syntax(
        rf"{_QUOTE}, {{0,20}}{_QUOTED}",
        before=rf"(?:define|env|setdefault|property|environ\.get)\( ?{_QUOTE}[\w.]*",
        takes_words=True,
    ),
    # headers.set("X-Api-Key", "…"), setPassword("…"), field("Password").fill("…")
    _syntax(rf"(?:{_QUOTE}\]?{_QUOTE}?, {{0,20}}|(?:{_QUOTE}\)\.\w{{1,12}})?\( ?){_QUOTED}"),
    _syntax(rf"(?<=setpassword)\({_QUOTED}", takes_words=True),
    # ENV DB_PASSWORD …
    _syntax(rf"[ \t]{{1,20}}{_VALUE}", before=r"(?-i:\b(?:ENV|setenv|SetEnv|setx|set -[gxU]+)) +", takes_words=True),
    # .netrc
    _syntax(
        rf"\s{{1,20}}{_VALUE}",
        before=r"\b(?:machine \S+|default)\s+login \S+\s+|\bmachine \S+\.\w+\s+",
        takes_words=True,
    ),
    # SQL's PASSWORD '…'
    _syntax(rf" (?!`){_QUOTED}", before=r"\b(?:with|encrypted|login|(?:user|role) \S+) ", takes_words=True),
    # The next cell of a table
    _syntax(rf"[`*]{{0,2}} {{0,40}}\| {{0,40}}{_WHOLE_VALUE}(?=[`\"']? {{0,40}}\||…)"),
    # Alone on the next line
    _syntax(
        rf"[`*:：=]{{0,3}} ?(?:\r?\n){{1,2}}(?:```\w{{0,9}}\n)?[ \t]{{0,20}}{_WHOLE_VALUE}(?=[`\"']? ?(?:[\r\n…]|$))"
    ),
    # The password is "…"
    _syntax(rf"(?<=word) (?:is|was) (?!`){_QUOTED}", takes_words=True),
    # --db-pass …, use the token …
    _syntax(rf"(?:'s)?[ \t]{{1,20}}{_VALUE}"),
    # The password for the staging database is …
    _syntax(rf"{_WORD}{{0,6}}?{_LINK} (?=\S{{0,40}}?[\d!@#$%]){_VALUE}"),
    *AFTER_CJK_NAME,
]
# IDENTIFIED BY '…'
AFTER_IDENTIFIED = [
    _syntax(
        rf"(?: with \w{{1,40}})? by (?:password )?{_VALUE}",
        before=r"['\"] |\buser \S+ |\bto \S+@\S+ ",
        takes_words=True,
    ),
    _syntax(rf" by {_VALUE}", before=r"\bto \S+ "),
]
# A user's name and then the password: login("me", "…"), auth=("me", "…"), log in as me / …
AFTER_LOGIN = [
    _syntax(rf"(?: ?[=:] ?)?[(\[] ?{_QUOTE}[^\s\"']{{1,80}}+{_QUOTE}, ?{_QUOTED}"),
    _syntax(rf"(?: (?:with|as|is|are) | ?[:=] ?){_QUOTE}?[\w.@-]{{1,60}}+(?: / |:(?!/)|/){_VALUE}"),
]
# These are matched against the text before a name: {"value": "…", "name": "DB_PASSWORD"}, and "… is the password".
VALUE_FIELD_BEFORE = re.compile(
    rf"[{{-]\s*{_QUOTE}?value{_QUOTE}?: ?{_VALUE}{_QUOTE}?,?\s*{_QUOTE}?(?:name|key){_QUOTE}?: ?{_QUOTE}?\Z", _FLAGS
)
SENTENCE_LINK = re.compile(r" [ia]s (?:the|my|our|your) (?:\w+ )?\Z")  # a cheap check before the next
SENTENCE_BEFORE = re.compile(rf"(?<!\S){_VALUE}[`\"']?{SENTENCE_LINK.pattern}", _FLAGS)
