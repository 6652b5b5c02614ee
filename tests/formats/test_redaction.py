"""Secrets are removed; everything else stays."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nido.formats.redaction import is_secret_name, redact

BODY = "aB3dE6gH9" * 4
PREFIXES = [
    "sk-ant-api03-",
    "sk-proj-",
    "sk-",
    "ghp_",
    "github_pat_",
    "glpat-",
    "AIza",
    "xoxb-1",
    "sk_live_",
    "npm_",
    "hf_",
]
PREFIXES += ["gho_", "ghs_", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "rk_test_", "whsec_", "GOCSPX-", "ya29."]
PREFIXES += ["xapp-1", "gsk_", "r8_", "sbp_", "lin_api_", "ntn_", "dop_v1_", "shpat_", "shpss_", "shpca_", "xai-"]
PREFIXES += ["pplx-", "pypi-AgE", "dckr_pat_", "hvs.", f"SG.{BODY}.", "123456789:AA"]
TOKENS = [prefix + BODY for prefix in PREFIXES] + ["AKIA" + "Q7" * 8, f"eyJ{BODY}.eyJ{BODY}.{BODY}"]
KEY_START, KEY_END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("sentence", ["{}", "I used {} there.", "キーは{}です", "first\\n{}"])
def test_a_token_of_a_known_shape_is_removed(token, sentence):
    assert redact(sentence.format(token)) == sentence.format("[REDACTED]")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("postgres://app:§@db/main", "hunter"),
        ("redis://:§@cache:6379", "p@ss1"),
        ("https://hooks.slack.com/services/§", f"T01/B02/{BODY}"),
        ("curl -H 'Authorization: Bearer §' x", "abc123"),
        ('{"Authorization": "Basic §"}', "dXNlcjpwdw=="),
        ("Cookie: §", "session=abc123def456"),
        ("DB_PASSWORD=§ make run", "swordfish"),
        ("PGPASSWORD=§ psql", "my_secret_password"),
        ("DB_PASSWORD=§", "a;b&c(d)<e>"),
        ("export AWS_SECRET_ACCESS_KEY=§", "wJal/K7MD+bPx"),
        ("MAILER_KEY=§", BODY),
        ('SECRET_KEY = "§"', "dev-only-(x!z"),
        ('{"password": "§", "user": "me"}', "correct horse"),
        ('{\\"apiKey\\": \\"§\\"}', BODY),
        ("db:\n  password: §\n  port: 1", "swordfish"),
        ("**Password**: §", "hunter2"),
        ("client_secret: §", BODY),
        ("https://x.test/?page=1&access_token=§&n=2", BODY),
        ('token_url="https://x.test/?api_key=§"', BODY),
        ("Server=db;Pwd=§;Port=1", "hunter2"),
        ("login --password § --verbose", "swordfish"),
        ("deploy --api-key=§", BODY),
        ("deploy --auth-token '§'", BODY),
        ("mysql -u root -p§ shop", "hunter2"),
        ("curl -u me:§ https://x.test", "hunter2"),
        ("パスワード：§ です", "hunter2"),
        ("pwd=1 token=§", BODY),
        ("the password is §", "hunter2"),
        ("postgres://u:§@db", "pw/ab"),
        ("postgres://u:§@db", "pw?x"),
        ("postgres://u:§@db/main", "12/ab"),
        ("https://u:§@x.test/@me", "(pw/ab"),
        ("SECRET_KEY='§'", "(x9!a@b..."),
        ("SECRET_KEY='§'", "[x9]!a@b#c2"),
        ("API_TOKEN=§", "/abc/9Zk3+ab"),
        ("aws configure set aws_secret_access_key § --profile ci", BODY),
        ("npm config set //x.test/:_authToken '§'", BODY),
        ("https://§@github.com/a/b", "3f9c" * 10),
        ("https://x.test/a?sv=1&sig=§&se=2", BODY + "%3D"),
        ("https://x.test/a?X-Amz-Signature=§", BODY),
        ("<password>§</password>", "swordfish"),
        ('<db:ApiKey id="1">\n  §\n</db:ApiKey>', BODY),
        ("<password><![CDATA[§]]></password>", "swordfish"),
        ("gh secret set NAME --body §", "swordfish"),
        ('gh secret set NAME -R a/b -b "§" && ls', "correct horse"),
        ("db:\n  password:\n    §\n  port: 1", "swordfish"),
        ("api_key:\r\n  '§' # ours\r\n", BODY),
        ("client_secret: >-\n  §\n  §\nport: 1", BODY),
    ],
)
def test_a_secret_is_told_by_where_it_stands(text, secret):
    assert redact(text.replace("§", secret)) == text.replace("§", "[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD_PROD=§",
        "PASSWORD2=§ make run",
        "ROOT_PW=§",
        "smtpPass: '§'",
        "$db_pass = '§';",
        'password: str = "§"',
        "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: PORT\n    value: 8000",
        '{"ParameterKey":"DBPassword","ParameterValue":"§"}',
        '{"value": "§", "name": "CLIENT_SECRET"}',
        '<property name="db.password" value="§"/>',
        "ENV DB_PASSWORD §",
        "CREATE USER app IDENTIFIED BY '§';",
        "ALTER ROLE app WITH PASSWORD '§';",
        "define('DB_PASSWORD', '§');",
        'connection.setPassword("§")',
        "machine x.test login me password §",
        "machine x.test\n  login me\n  password §\n",
        "db.test:5432:shop:app:§",
        "app:§@tcp(db:3306)/shop",
        "jdbc:oracle:thin:app/§@db:1521/shop",
        "sqlcmd -S db -U sa -P §",
        "mongosh -u app -p § --host db",
        'The password is "§".',
    ],
)
def test_even_a_plain_word_is_removed_where_only_a_password_can_stand(text):
    assert redact(text.replace("§", "swordfish")) == text.replace("§", "[REDACTED]")


@pytest.mark.parametrize("secret", ["Otter2031!", BODY, BODY * 10])
@pytest.mark.parametrize(
    "text",
    [
        "pw=§",
        "user: admin pass: §",
        "github_token_ci: §",
        "The password for the staging database is §.",
        "I changed the password to §, so try again.",
        "Use the token § for now.",
        "我的 API key 是 §",
        "spring.datasource.password.replica=§",
        '{"Name": "/prod/db/password", "Type": "SecureString", "Value": "§"}',
        'variable "db_password" {\n  default = "§"\n}',
        "Log in as admin / §",
        "パスワードを§に変更した",
        "APIキーは「§」です",
        "把数据库密码改成§",
        "令牌为 §",
        "Password:\n§\nThen press enter.",
        "| password | § |",
        "keytool -storepass § -list",
        '<entry key="db.password">§</entry>',
        'get(url, auth=("me", "§"))',
        'headers.set("X-Api-Key", "§")',
    ],
)
def test_a_value_that_looks_like_a_secret_is_removed_beside_its_name(text, secret):
    assert redact(text.replace("§", secret)) == text.replace("§", "[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "The password is hashed with argon2, and the token is base64url.",
        "The token for this step is refreshed every 15min.",
        "Move the password check to auth_v2.py, and keep the key as user_id2.",
        "The tests pass on python3.12 but the secret is missing in CI.",
        "The bug was identified by 'make lint'.",
        "パスワードはbcryptでハッシュ化し、トークンはlocalStorageに置かない",
        "密码是必填项，令牌为JWT",
        "PASSWORD_MIN_LENGTH=12 PASSWORD_HASHER=bcrypt DB_PASSWORD_FILE=db2pass TOKEN_TYPE=Bearer",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password",
        "ENV DB_PASSWORD $DB_PASSWORD",
        "define('DB_PASSWORD', getenv('DB_PASSWORD'));",
        'fields = ("password1", "password2")',
        "The token is submitted to Web3Auth.",
        "6 pass\n2026-02-17T08:07:26.2954811Z 0 fail",
        "ssh -i deploy-key root@10.0.0.12",
        "token = get_token()",
        "token = self.token",
        "connect(password=password, token=args.token)",
        "max_tokens=100",
        "API_KEY=$API_KEY curl -H 'Authorization: Bearer $TOKEN'",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "password: str",
        "API_KEY=<your key>",
        "api_key = os.environ['API_KEY']",
        "git show 3f786850e387550fdab836ed7e6dc881de23001b",
        "git clone ssh://git@example.test:22/app.git",
        "http://localhost:8000/@vite/client",
        "http://localhost:3000/@scope/pkg",
        "http://localhost:3000/users?mail=me@x.test",
        "http://localhost:$PORT/pkg@1",
        "postgres://db:5432/main?user=me@x",
        "file://C:/app/pkg@1",
        "https://first.last@x.test",
        "API_TOKEN=/run/secrets/api2",
        "token = '{prefix}-{user_id2}'",
        "token = '[A-Za-z0-9]+'",
        "password = '<your password>'",
        "aws configure set region eu-west-1",
        'gh secret set NAME --body "$VALUE"',
        "<password>${env.PASSWORD}</password>",
        "login <user> <password> <b>now</b>",
        "password:\n  type: string",
        "password:\nport",
        "if not password:\n    return",
        "Pattern-Key: env.python311_mismatch",
        "--- PASS: TestLogin2 (0.01s)",
        "Unexpected token: expected a name",
        "The password is wrong, so pass the --password flag.",
        "mkdir -p task-queue-with-a-rather-long-name",
    ],
)
def test_prose_and_code_are_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize("text", ["Try § as the token.", "Here is the key that you asked for - §", "キーはこれです。§"])
def test_a_generated_key_is_removed_near_its_name(text):
    assert redact(text.replace("§", BODY)) == text.replace("§", "[REDACTED]")


def test_colour_codes_hide_nothing():
    assert redact("\x1b[1mAPI_TOKEN\x1b[0m=" + BODY) == "API_TOKEN=[REDACTED]"
    assert redact("key\x1b[32m" + TOKENS[0]) == "key[REDACTED]"


def test_a_name_tells_whether_it_holds_a_secret():
    assert all(map(is_secret_name, ["password", "api_key", "pin_password", "accessToken", "AWS_SECRET_ACCESS_KEY"]))
    assert all(map(is_secret_name, ["pw", "dbpass", "DB_PASSWORD_PROD"]))
    assert not any(map(is_secret_name, ["max_tokens", "key", "sort_key", "bypass", "token_count", "author", ""]))


def test_a_private_key_goes_line_by_line():
    text = f"before\r\n{KEY_START}\r\n{BODY}\r\nAb==\r\n{KEY_END}\r\nafter"

    assert redact(text) == "before\r\n" + "[REDACTED]\r\n" * 4 + "after"


def test_a_private_key_that_was_cut_short_does_not_take_the_rest():
    assert redact(f"{KEY_START}\n{BODY}\nThen it failed.") == "[REDACTED]\n[REDACTED]\nThen it failed."


def test_the_result_can_be_stored():
    assert redact("a\0b\ud800c") == "ab\ufffdc"


PIECES = [*TOKENS[:3], KEY_START, KEY_END, BODY, "password", "TOKEN", "--token ", "Authorization: ", "Bearer ", "://"]
PIECES += [*"=:@\"' \n\\$-&;a1(", "curl -u ", "mysql -p", "cookie: ", "eyJ", "[REDACTED]"]
PIECES += [
    "\x1b[",
    "0m",
    "/",
    "://a:",
    "&sig=",
    "<token>",
    "</token>",
    "token:\n ",
    "token: |\n ",
    "gh secret set a -b ",
    *("pw", "DB_PASS=", " is ", "Otter2031", "密码是", "「", "name: token\n", "value: ", "ENV ", "login ", "…", " | "),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_redacting_twice_changes_nothing_and_lines_keep_their_numbers(text):
    once = redact(text)

    assert redact(once) == once
    assert once.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "piece", [*PIECES, "token", "token=", 'token="', "token=a.", "://a:@ ", "eyJaaaaaaaaaaaaaaaaaaaaaaaa-"]
)
def test_repetition_costs_no_more_than_its_length(piece):
    started = time.process_time()

    redact("password=" + piece * (100_000 // len(piece)) + "1")

    assert time.process_time() - started < 2


@pytest.mark.parametrize(
    "call", ["new PDO('mysql:host=db', 'app', '{}')", 'mysqli_connect($host, "app", "{}", "shop")']
)
def test_the_password_of_a_php_connection_is_removed(call):
    assert redact(call.format("plumtree")) == call.format("[REDACTED]")


@pytest.mark.parametrize(
    "text", ["the password is base64-encoded", "The password is sha256-hashed.", "new PDO($dsn, $user, $password)"]
)
def test_a_description_of_a_password_stays(text):
    assert redact(text) == text
