"""Removing secrets from text before it is stored, logged or sent."""

import re
import string

REDACTED = "[REDACTED]"

# Every pattern here starts at a literal and never rescans a long run, so that hostile text costs linear time.
_TOKEN_SHAPES = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{20}[\w-]*",
    r"[sr]k_(?:live|test)_\w{12,}",
    r"whsec_[\w+/=]{16,}",
    r"gh[pousr]_\w{20,}",
    r"github_pat_\w{20,}",
    r"gl(?:pat|dt|rt|ptt|cbt|oas)-[\w-]{16,}(?:\.[\w-]+)*",
    r"A[KS]IA[A-Z0-9]{16}\b",
    r"AIza[\w-]{30,}",
    r"GOCSPX-[\w-]{20,}",
    r"ya29\.[\w.-]{20,}",
    r"x(?:ox[abeoprs]|app)-\d[\w-]{14,}",
    r"(?:npm|hf|gsk|r8|sbp|lin_api|ntn|do[opr]_v1|shp(?:at|ss|ca))_[A-Za-z0-9]{30,}",
    r"(?:xai|pplx)-[A-Za-z0-9]{32,}",
    r"pypi-AgE[\w-]{20,}",
    r"dckr_pat_[\w-]{20,}",
    r"hvs\.[\w-]{24,}",
    r"SG\.[\w-]{20,}+\.[\w-]{20,}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    r"\d{8,10}:AA[\w-]{30,}",
)
_TOKEN = re.compile(rf"(?:(?<![\w-])|(?<=\\[nt])|(?<=:-)|(?<=\dm))(?:{'|'.join(_TOKEN_SHAPES)})", re.ASCII)
_WEBHOOK = re.compile(
    r"(hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
    r"|webhook\.office\.com/webhookb2/|hooks\.zapier\.com/hooks/catch/|/open-apis/bot/v2/hook/"
    r"|/webhook/send\?key=)[\w@/-]{12,}",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[\s>\"',]|\\+[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*+))*+"
    r"(?:(?:[\s>\"',A-Za-z0-9+/=]|\\+[nr]){0,80}+-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"'\[]{0,200}+(?:\[REDACTED\])?:)([^\s/\"'?]{1,200})(?=@[\w\[$])")
_AUTHORIZATION = re.compile(
    r"(?i)(authorization\\?[\"']?\]?[ \t]{0,8}[:=][ \t]{0,8}\\?[\"']?(?:(?:bearer|basic|token|bot|apikey)[ \t]{1,8})?+"
    r"|\bbearer[ \t]{1,8}(?=[\w.~+/-]{16}))([\w.~+/=-]++)(?![(\[])",
    re.ASCII,
)
_COOKIE = re.compile(r"(?i)(cookie: ?)([\w.-]{1,80}=[^\r\n\"'`]{8,})")
_COMMAND_PASSWORD = re.compile(
    r"(curl\b[^\r\n|;]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:\"']{0,80}:"
    r"|(?:mysql|mariadb)[\w-]{0,8} (?:[^\r\n|;]{0,200}? )?-p[\"']?"
    r"|(?:sshpass|docker login[^\r\n|;]{0,200}?) -p ?[\"']?"
    r"|redis-cli[^\r\n|;]{0,200}? -a [\"']?)([^\s\"'`]+)"
)
_PROGRAMS_WITH_PASSWORDS = ("curl", "mysql", "mariadb", "sshpass", "docker login", "redis-cli")
_PASSWORD_IN_PROSE = re.compile(
    r"((?:[Pp]assword is |(?:パスワード|密码)[ ]?[:：=は是][ ]?)[\"'`「]?)"
    r"((?=[A-Za-z]{0,40}[\d!@#])[\w!@#$%^&*+-]{6,})",
    re.ASCII,
)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|(?<![a-z])pass|(?<=[_;])pwd|secret(?:[_-]?key(?:_base)?)?|token|credentials?|(?<=_)auth"
    r"|(?:api|access|private|signing|encryption|master|license|account|auth|app|client)[ _-]?key"
    r"|(?-i:_KEY)|(?<=[?&])key"
)
_VALUE = (
    r"(?:(?P<quote>\\?[\"']|`)(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\r\n\\])){1,4000}+)(?=(?P=quote))"
    r"|(?-i:(?<=WORD=))(?P<shell>(?:(?![&;,][\w.-]{1,40}=|&&|[;,)](?:\s|$))[!#-&(-\[\]-_a-~])++)"
    r"|[\"']?(?P<bare>[!#-&(-\[\]-_a-~](?:(?![&;,][\w.-]{1,40}=|&&|[;,](?:\s|$))[!#-&*-;=?-Z^_a-z~])*+))"
)
_ASSIGNMENT = re.compile(
    rf"(?=[aceklmpst_])(?P<name>{_SECRET_NAME})(?:\\?[\"']\]?|\*\*|`)?"
    rf"(?P<sign>[ \t]{{0,20}}(?::=|=>|=(?!=)|:(?!:)|：)(?!\d:\d+}})(?:\*\*)?[ \t]{{0,20}})" + _VALUE,
    re.IGNORECASE | re.ASCII,
)
_FLAG = re.compile(rf"--(?:[a-z]{{1,20}}-){{0,3}}(?P<name>{_SECRET_NAME})(?P<sign> )(?!-)" + _VALUE, re.ASCII)
_NESTED_ASSIGNMENT = re.compile(rf"((?:{_SECRET_NAME})=)([^\s&;\"']{{6,}})", re.IGNORECASE | re.ASCII)

_STAND_IN = re.compile(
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

# The importer sends every command and path through here, so a cheap hint stands before each pattern. A hint starts at
# a rare character and looks back, which is many times faster than trying each word at each position.
_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_RUNS = bytes(ord("a") if byte in _TOKEN_CHARACTERS else ord(" ") for byte in range(256))
_TOKEN_SIZED_RUN = "a" * 20
_TOKEN_HINT = re.compile(
    r"[-_.AJz](?=[\w.-]{12})(?<=sk-|ve_|st_|ec_|h[pousr]_|at[-_]|[drtb]t-|as-|[KS]IA|AIz|PX-|29\.|x[abeoprs]-|pp-"
    r"|pm_|hf_|sk_|r8_|bp_|pi[-_]|tn_|v1_|ss_|ca_|ai-|lx-|vs\.|SG\.|eyJ|:AA)",
    re.ASCII,
)
_SIGNS_ALIKE = bytes.maketrans(string.ascii_uppercase.encode() + b":", string.ascii_lowercase.encode() + b"=")
_BETWEEN_NAME_AND_SIGN = b" \t\"'`*]\\"
_ASSIGNMENT_HINT = re.compile(
    rb"=(?:(?<=key=|pwd=)|(?<=oken=|word=|sswd=|rase=|pass=|cret=|tial=|ials=|auth=|okie=)|(?<=ization=|ey_base=))"
)
_FLAG_HINT = re.compile(r"-(?:-[a-z-]{0,60}(?:key|token|pass|secret|credential|user|BEGIN)|(?<= -)[pua](?! [./~]))")


def redact(text: str) -> str:
    """Idempotent, and keeps the number of lines. The result has no NUL or lone surrogate, so any database takes it."""
    if "\0" in text:
        text = text.replace("\0", "")
    try:
        redacted = _redact_once(text)
    except UnicodeEncodeError:
        redacted = _redact_once(_LONE_SURROGATE.sub("\ufffd", text))
    # Removing one secret can change what stands next to another.
    return text if redacted == text else _redact_once(_redact_once(redacted))


def _redact_once(text: str) -> str:
    raw = text.replace("：", ":").encode()
    has_flag = _FLAG_HINT.search(text)
    if has_flag and "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda block: re.sub(r"[^\r\n]+", REDACTED, block[0]), text)
    if _TOKEN_SIZED_RUN in raw.translate(_RUNS).decode():
        if _TOKEN_HINT.search(text):
            text = _TOKEN.sub(REDACTED, text)
        if "hook" in text:
            text = _WEBHOOK.sub(rf"\1{REDACTED}", text)
        if "earer " in text:
            text = _AUTHORIZATION.sub(_hide_credential, text)
    if "@" in text:
        text = _URL_PASSWORD.sub(_hide_unless_stand_in, text)
    if _ASSIGNMENT_HINT.search(raw.translate(_SIGNS_ALIKE, _BETWEEN_NAME_AND_SIGN)):
        if "ookie" in text:
            text = _COOKIE.sub(_hide_cookie, text)
        if "authorization" in text.lower():
            text = _AUTHORIZATION.sub(_hide_credential, text)
        text = _ASSIGNMENT.sub(_hide_value, text)
    if has_flag:
        text = _FLAG.sub(_hide_value, text)
        if any(map(text.__contains__, _PROGRAMS_WITH_PASSWORDS)):
            text = _COMMAND_PASSWORD.sub(_hide_unless_stand_in, text)
    if "word is " in text or (not text.isascii() and ("パスワード" in text or "密码" in text)):
        text = _PASSWORD_IN_PROSE.sub(_hide_unless_stand_in, text)
    return text


def _hide_unless_stand_in(match: re.Match[str]) -> str:
    return match[0] if _STAND_IN.match(match[2]) else match[1] + REDACTED


def _hide_cookie(match: re.Match[str]) -> str:
    return match[0] if _STAND_IN.match(match[2].partition("=")[2]) else match[1] + REDACTED


def _hide_credential(match: re.Match[str]) -> str:
    credential = match[2].rstrip(".")
    is_a_word = re.fullmatch(r"[A-Z]?[a-z_./-]{0,19}|[A-Z_]+", credential) or _CODE_OR_PATH.match(credential)
    return match[0] if is_a_word else _hide_unless_stand_in(match)


def _hide_value(match: re.Match[str]) -> str:
    group = next(name for name in ("quoted", "shell", "bare") if match[name])
    lead = match.string[match.start() : match.start(group)]
    if _is_secret(match):
        return lead + REDACTED
    # A harmless value can hold an assignment of its own, as a URL does.
    return lead + _NESTED_ASSIGNMENT.sub(_hide_unless_stand_in, match[group])


def _is_secret(match: re.Match[str]) -> bool:
    name, sign, value = match["name"], match["sign"], match["quoted"] or match["shell"] or match["bare"]
    following = match.string[match.end() : match.end() + 1]
    if _STAND_IN.match(value) or not any(character.isalnum() for character in value):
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
    if following in ("(", "[") or _CODE_OR_PATH.match(value):
        return False
    if is_random or (is_password and (sign in ("=", " ") or any(character.isdigit() for character in value))):
        return sign != " " or value.rstrip(".") not in ("flag", "option", "is", "and", "or", "to")
    if sign == "=" and name.isupper() and name != "_KEY":
        return not value.isdigit()
    return is_password and ":" in sign and following in ("", "\r", "\n") and value[-1].isalnum()
