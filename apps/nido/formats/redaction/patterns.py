"""The shapes of secrets, and the places where they stand."""

import re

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
TOKEN = re.compile(rf"(?:(?<![\w-])|(?<=\\[nt])|(?<=:-)|(?<=\dm))(?:{'|'.join(_TOKEN_SHAPES)})", re.ASCII)
WEBHOOK = re.compile(
    r"(hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/"
    r"|webhook\.office\.com/webhookb2/|hooks\.zapier\.com/hooks/catch/|/open-apis/bot/v2/hook/"
    r"|/webhook/send\?key=)[\w@/-]{12,}",
    re.ASCII,
)
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[\s>\"',]|\\+[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*+))*+"
    r"(?:(?:[\s>\"',A-Za-z0-9+/=]|\\+[nr]){0,80}+-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_URL_USER = r"(://[^\s/:@\"'\[]{0,200}+(?:\[REDACTED\])?:)"
URL_PASSWORD = re.compile(_URL_USER + r"([^\s/\"'?]{1,200})(?=@[\w\[$])")
URL_PASSWORD_OR_PORT = re.compile(_URL_USER + r"((?=[^\s\"'@/?]{0,200}+[/?])[^\s\"'@]{1,200}+)(?=@[\w\[$])")
URL_TOKEN = re.compile(
    r"(?<=://)(?=[\w-]{0,200}?\d)(?=[\w-]{0,200}?[^\W_]{20})[\w-]{20,200}+(?=(?::[^\s/@]{0,40}+)?@\w)"
)
URL_SIGNATURE = re.compile(
    r"(?i)((?:[?&]|&amp;|\\u0026)(?:sig|(?:x-amz-|x-goog-|oauth_)?signature)=)([\w%+/=.~-]{6,}+)"
)
AUTHORIZATION = re.compile(
    r"(?i)(authorization\\?[\"']?\]?[ \t]{0,8}[:=][ \t]{0,8}\\?[\"']?(?:(?:bearer|basic|token|bot|apikey)[ \t]{1,8})?+"
    r"|\bbearer[ \t]{1,8}(?=[\w.~+/-]{16}))([\w.~+/=-]++)(?![(\[])",
    re.ASCII,
)
COOKIE = re.compile(r"(?i)(cookie: ?)([\w.-]{1,80}=[^\r\n\"'`]{8,})")
COMMAND_PASSWORD = re.compile(
    r"(curl\b[^\r\n|;]{0,300}? (?:-u|--user)[ =]?[\"']?[^\s:\"']{0,80}:"
    r"|(?:mysql|mariadb)[\w-]{0,8} (?:[^\r\n|;]{0,200}? )?-p[\"']?"
    r"|(?:sshpass|docker login[^\r\n|;]{0,200}?) -p ?[\"']?"
    r"|(?:mongo(?:sh|dump|restore)?|az login|oc login|podman login) (?:[^\r\n|;&]{0,200}? )?-u \S{1,80}+ -p [\"']?"
    r"|sqlcmd[^\r\n|;&]{0,200}? -P ?[\"']?"
    r"|redis-cli[^\r\n|;]{0,200}? -a [\"']?)([^\s\"'`]+)"
)
PROGRAMS_WITH_PASSWORDS = ("curl", "mysql", "mariadb", "sshpass", " login", "redis-cli", "mongo", "sqlcmd")
# Go's MySQL driver, and Oracle: app:…@tcp(db), jdbc:oracle:thin:app/…@db
DSN_PASSWORD = re.compile(r"(:(?=[^\s:]{1,100}@tcp\()|(?:oracle:thin:|sqlplus )\w{1,40}+/)([^\s\"':]{1,100})(?=@\w)")
PGPASS_LINE = re.compile(r"((?:^|(?<=[\s\"']))[\w.*-]{1,100}+:[56]43\d:[\w*-]{1,63}+:[\w.@-]{1,63}+:)([^\s\"']++)")
# PHP's database clients take the host, the user and the password, in that order.
PHP_CONNECTION = re.compile(
    r"""(\b(?:PDO|mysqli|mysqli?_connect)\((?:\s*+(?:"[^"\n]{0,300}"|'[^'\n]{0,300}'|\$\w+)\s*+,){2}\s*+["'])([^"'\n]++)"""
)
PASSWORD_IN_PROSE = re.compile(
    r"((?:[Pp]assword is |(?:パスワード|密码)[ ]?[:：=は是][ ]?)[\"'`「]?)"
    r"((?=[A-Za-z]{0,40}[\d!@#])[\w!@#$%^&*+-]{6,})",
    re.ASCII,
)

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
ASSIGNMENT = re.compile(
    rf"(?=[aceklmpst_])(?P<name>{_SECRET_NAME})(?:\\?[\"']\]?|\*\*|`)?"
    rf"(?P<sign>[ \t]{{0,20}}(?::=|=>|=(?!=)|:(?!:)|：)(?!\d:\d+}})(?:\*\*)?[ \t]{{0,20}})" + _VALUE,
    re.IGNORECASE | re.ASCII,
)
FLAG = re.compile(rf"--(?:[a-z]{{1,20}}-){{0,3}}(?P<name>{_SECRET_NAME})(?P<sign> )(?!-)" + _VALUE, re.ASCII)
NESTED_ASSIGNMENT = re.compile(rf"((?:{_SECRET_NAME})=)([^\s&;\"']{{6,}})", re.IGNORECASE | re.ASCII)
ENDS_IN_SECRET_NAME = re.compile(rf"(?:{_SECRET_NAME})$", re.IGNORECASE | re.ASCII)
ELEMENT = re.compile(
    rf"(<(?:[\w:.-]{{0,40}}?)(?:{_SECRET_NAME})(?: [^<>\r\n]{{0,200}}+(?<!/))?>\s*+(?:<!\[CDATA\[)?+)"
    r"([^<\r\n]{1,4000}?)(?=(?:\]\]>)?\s{0,80}+</[\w:.-]{0,40}?" + rf"(?:{_SECRET_NAME})>)",
    re.IGNORECASE | re.ASCII,
)
_ARGUMENT = r"((?<=\")[^\"\r\n]++|(?<=')[^'\r\n]++|[^\s\"'`;]++)"
SETTING = re.compile(
    rf"((?:configure|config) set (?:--?[\w-]{{1,20}} )?[\w./:-]{{0,80}}?(?i:{_SECRET_NAME}) ++[\"']?+)(?!-){_ARGUMENT}"
)
STORED_SECRET = re.compile(rf"(gh secret set(?= )[^\r\n|;&]{{0,200}}? (?:--body[ =]|-b[ =]?) *+[\"']?+){_ARGUMENT}")
VALUE_BELOW = re.compile(
    rf"^(?P<indent> *+)(?:- )?[\"']?[\w.-]{{0,60}}?(?P<name>{_SECRET_NAME})[\"']?:"
    r"[ \t]*+(?P<block>[|>][+-]?)?[ \t]*+\r?\n"
    r"(?P<lines>(?(block)(?:(?P=indent) ++[^\r\n]*+(?:\r?\n)?)++"
    r"|(?P=indent) ++(?:\"[^\"\r\n]++\"|'[^'\r\n]++'|\S++(?<!:))(?=[ \t]*+\r?$| ++#)))",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)
