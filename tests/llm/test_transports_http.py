import subprocess
import sys
import time
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from nido.config import environment
from nido.llm.transports import http_client
from nido.llm.transports.dispatch import Connection, Reply, TransportError, ask
from tests.support.model_servers import (
    HANG_UP,
    SILENCE,
    TRICKLE,
    Response,
    anthropic_error,
    anthropic_message,
    chat_completion,
    openai_error,
    scripted_server,
)
from tests.support.services import free_port

KEY = "made-up-key-0123456789"
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
ANSWER = '{"ok": true}'
OLD_LIMIT_REJECTED = openai_error(
    400, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
)
SCHEMA_REJECTED = openai_error(400, "This response_format type is unavailable now")


class Asker:
    def __init__(self, server):
        self.server, self.waits = server, []

    def ask(self, kind, *steps, prompt="Is it so?", **settings):
        self.server.will(*steps)
        connection = Connection(kind, **{"model": "small", "base_url": self.server.url, "api_key": KEY, **settings})
        return ask(connection, prompt, SCHEMA, max_tokens=50)

    def failure(self, kind, *steps, **settings):
        with pytest.raises(TransportError) as raised:
            self.ask(kind, *steps, **settings)
        assert KEY not in str(raised.value)
        return raised.value


@pytest.fixture
def server():
    with scripted_server() as server:
        yield server


@pytest.fixture
def asker(server, monkeypatch):
    asker = Asker(server)
    monkeypatch.setattr(time, "sleep", asker.waits.append)
    return asker


def rate_limited(headers):
    return anthropic_error(429, "rate_limit_error", headers=headers)


@pytest.mark.parametrize("suffix", ["", "/", "/v1"])
def test_anthropic_is_asked_for_structured_output_and_its_thinking_is_left_out(asker, server, suffix):
    assert asker.ask("anthropic", anthropic_message(ANSWER), base_url=server.url + suffix) == Reply(ANSWER, 120)

    [request] = server.requests
    assert request.path == "/v1/messages"
    assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert request.body == {
        "model": "small",
        "max_tokens": 50,
        "messages": [{"role": "user", "content": "Is it so?"}],
        "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}},
    }


def test_cached_tokens_count_too(asker):
    message = anthropic_message(ANSWER, cache_read_input_tokens=1000, cache_creation_input_tokens=None)

    assert asker.ask("anthropic", message).tokens == 1120


def test_a_compatible_server_is_asked_with_a_strict_schema(asker, server):
    assert asker.ask("openai", chat_completion(ANSWER)) == Reply(ANSWER, 120)

    [request] = server.requests
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.body == {
        "model": "small",
        "max_tokens": 50,
        "messages": [{"role": "user", "content": "Is it so?"}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": SCHEMA}},
    }


@pytest.mark.parametrize(
    ("given", "root"), [("", "/v1"), ("/v1/", "/v1"), ("/v1/chat/completions", "/v1"), ("/api/v4", "/api/v4")]
)
def test_an_address_works_however_much_of_it_was_pasted(asker, server, given, root):
    asker.ask("openai", chat_completion(ANSWER), base_url=server.url + given)

    assert server.requests[0].path == f"{root}/chat/completions"


def test_a_local_server_needs_no_key_and_need_not_count(asker, server):
    assert asker.ask("openai", chat_completion(ANSWER, counted=False), api_key="") == Reply(ANSWER, None)
    assert "authorization" not in server.requests[0].headers


def test_an_answer_in_parts_is_its_text_parts(asker):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": ANSWER}]

    assert asker.ask("openai", chat_completion(parts)).text == ANSWER


@pytest.mark.parametrize(
    ("kind", "response", "text"),
    [
        ("anthropic", anthropic_message('{"ok', stop_reason="max_tokens"), '{"ok'),
        ("anthropic", anthropic_message("", stop_reason="refusal"), ""),
        ("openai", chat_completion('{"ok', finish_reason="length"), '{"ok'),
        ("openai", chat_completion(None, finish_reason="content_filter"), ""),
    ],
)
def test_a_reply_that_was_cut_off_or_declined_comes_back_with_its_cost(asker, kind, response, text):
    assert asker.ask(kind, response) == Reply(text, 120)


def test_the_token_limit_is_renamed_for_a_model_that_insists(asker, server):
    assert asker.ask("openai", OLD_LIMIT_REJECTED, chat_completion(ANSWER)).text == ANSWER

    retried = server.requests[1].body
    assert retried["max_completion_tokens"] == 50
    assert "max_tokens" not in retried
    assert "response_format" in retried


def test_a_server_without_schemas_gets_the_schema_in_the_prompt(asker, server):
    assert asker.ask("openai", SCHEMA_REJECTED, chat_completion(ANSWER)).text == ANSWER

    assert "response_format" not in server.requests[1].body
    assert '"required": ["ok"]' in server.requests[1].prompt


def test_each_fallback_is_tried_once(asker, server):
    assert asker.failure("openai", OLD_LIMIT_REJECTED, SCHEMA_REJECTED).is_permanent
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "problem",
    [HANG_UP, rate_limited({}), anthropic_error(529, "overloaded_error"), Response("<html>", 502), Response("", 408)],
)
def test_a_temporary_problem_is_retried(asker, problem):
    assert asker.ask("anthropic", problem, anthropic_message(ANSWER)).text == ANSWER
    assert len(asker.waits) == 1


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"retry-after": "17"}, 17, 17),
        ({"retry-after": "1", "retry-after-ms": "250"}, 0.25, 0.25),
        *[({"retry-after": nonsense}, 0.375, 0.5) for nonsense in ("soon", "-5", "nan")],
    ],
)
def test_the_wait_is_what_the_server_asks_for_if_that_makes_sense(asker, headers, least, most):
    asker.ask("anthropic", rate_limited(headers), anthropic_message(ANSWER))

    assert least <= asker.waits[0] <= most


def test_the_server_may_name_a_time_to_come_back(asker):
    then = format_datetime(datetime.now(UTC) + timedelta(seconds=60), usegmt=True)

    asker.ask("anthropic", rate_limited({"retry-after": then}), anthropic_message(ANSWER))

    assert 40 < asker.waits[0] <= 60


@pytest.mark.parametrize("headers", [{"retry-after": "3600"}, {"x-should-retry": "false"}])
@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_server_that_asks_for_a_long_wait_is_not_retried(asker, kind, headers):
    assert not asker.failure(kind, rate_limited(headers)).is_permanent
    assert asker.waits == []


def test_retries_slow_down_and_end(asker, server):
    assert not asker.failure("openai", openai_error(429, kind="tokens", code="rate_limit_exceeded")).is_permanent

    assert len(server.requests) == 5
    assert asker.waits == sorted(asker.waits)
    assert sum(asker.waits) <= 30


def test_a_refused_connection_is_a_temporary_error(asker):
    failure = asker.failure("openai", base_url=f"http://127.0.0.1:{free_port()}")

    assert "connection to the model server failed" in str(failure)
    assert not failure.is_permanent


@pytest.mark.parametrize(
    ("kind", "response", "words"),
    [
        ("anthropic", anthropic_error(400, "invalid_request_error", "Your credit balance is too low"), "too low"),
        ("anthropic", anthropic_error(401, "authentication_error"), "API key"),
        ("anthropic", anthropic_error(402, "billing_error"), "no credit"),
        ("anthropic", anthropic_error(403, "permission_error", f"Not with {KEY}."), "Not with [key]."),
        ("anthropic", anthropic_error(404, "not_found_error", "model: small"), "no such model"),
        (
            "anthropic",
            anthropic_error(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "spending limit",
        ),
        ("openai", openai_error(429, kind="insufficient_quota", code="credit_balance_exhausted"), "no credit"),
        ("openai", openai_error(400, "The context is too long."), "too long"),
        ("openai", Response({"error": "model 'small' not found"}, 404), "'small' not found"),
    ],
)
def test_a_permanent_error_is_reported_without_a_retry(asker, server, kind, response, words):
    failure = asker.failure(kind, response)

    assert words in str(failure)
    assert failure.is_permanent
    assert len(server.requests) == 1


def test_not_even_part_of_a_wrong_key_is_shown(asker):
    assert "6789" not in str(asker.failure("openai", openai_error(401, "Incorrect API key provided: made***6789.")))


def test_a_printed_connection_hides_its_key():
    assert KEY not in repr(Connection("anthropic", api_key=KEY))


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_redirect_is_not_followed(asker, kind):
    with scripted_server(chat_completion(ANSWER)) as elsewhere:
        assert asker.failure(kind, Response("", 307, {"location": elsewhere.url})).is_permanent

    assert elsewhere.requests == []


def test_a_local_model_is_not_reached_through_a_proxy(asker, monkeypatch):
    with scripted_server(chat_completion("from the proxy")) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")

        assert asker.ask("openai", chat_completion(ANSWER)).text == ANSWER


@pytest.mark.parametrize("slowness", [SILENCE, TRICKLE])
@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_a_slow_server_times_out_and_is_not_paid_twice(asker, server, monkeypatch, kind, slowness):
    monkeypatch.setattr(http_client, "TIMEOUT", 0.3)

    failure = asker.failure(kind, slowness)

    assert "did not answer within" in str(failure)
    assert len(server.requests) == 1
    assert not failure.is_permanent


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
@pytest.mark.parametrize("body", ["<html>Welcome</html>", "", "[]", {"choices": [], "content": None}])
def test_a_response_that_is_no_reply_is_an_error(asker, kind, body):
    assert "not a model's reply" in str(asker.failure(kind, Response(body)))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("anthropic", {"api_key": ""}),
        ("anthropic", {"api_key": f"{KEY}\nmore"}),
        ("openai", {"api_key": f"“{KEY}”"}),
        ("openai", {"base_url": ""}),
        ("openai", {"base_url": "127.0.0.1:1"}),
        ("openai", {"base_url": "http://127.0.0.1:port"}),
        ("telepathy", {}),
    ],
)
def test_a_bad_setting_is_reported_before_anything_is_sent(asker, server, kind, settings):
    assert asker.failure(kind, **settings).is_permanent
    assert server.requests == []


def test_a_key_pasted_with_a_newline_and_a_prompt_with_half_an_emoji_are_sent(asker, server):
    asker.ask("anthropic", anthropic_message(ANSWER), api_key=f"{KEY}\n", prompt="違う \ud83d")

    assert server.requests[0].headers["x-api-key"] == KEY
    assert server.requests[0].prompt == "違う ?"


@pytest.mark.parametrize(
    ("kind", "key", "response"),
    [
        ("anthropic", KEY, anthropic_message(ANSWER)),
        ("openai", KEY, chat_completion(ANSWER)),
        ("openai", "", chat_completion(ANSWER)),
    ],
)
def test_the_packages_own_variables_add_nothing_to_a_request(asker, server, monkeypatch, kind, key, response):
    with scripted_server(response) as other_server:
        for vendor in ("ANTHROPIC", "OPENAI"):
            for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "PROFILE"):
                monkeypatch.setenv(f"{vendor}_{name}", "unrelated")
            monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "Authorization: unrelated\nX-Gateway-Key: unrelated")
            monkeypatch.setenv(f"{vendor}_BASE_URL", other_server.url)

        asker.ask(kind, response, api_key=key)

    assert other_server.requests == []
    assert "unrelated" not in str(server.requests[0].headers)
    assert key in str(server.requests[0].headers)


def test_anthropic_base_url_gets_the_anthropic_key(server, monkeypatch):
    server.will(anthropic_message(ANSWER))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    connection = Connection(**environment.read_judge())
    assert connection.base_url == server.url

    assert ask(connection, "Is it so?", SCHEMA, max_tokens=50).text == ANSWER
    assert server.requests[0].headers["x-api-key"] == KEY


@pytest.mark.parametrize(
    ("variable", "value", "url"),
    [("NIDO_JUDGE_KEY", "another-key", ""), ("NIDO_JUDGE_URL", "http://localhost:2", "http://localhost:2")],
)
def test_anthropic_base_url_does_not_redirect_nidos_own_settings(monkeypatch, variable, value, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://localhost:1")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv(variable, value)

    assert environment.read_judge()["base_url"] == url


@pytest.mark.parametrize(
    ("kind", "response"), [("anthropic", anthropic_message(ANSWER)), ("openai", chat_completion(ANSWER))]
)
def test_a_password_in_the_address_is_sent_as_basic_authentication(asker, server, kind, response):
    asker.ask(kind, response, base_url=server.url.replace("://", "://nido:secret@"))

    assert server.requests[0].headers["authorization"] == f"Basic {b64encode(b'nido:secret').decode()}"


def test_the_vendors_packages_are_not_imported_before_they_are_needed():
    code = "import sys, nido.llm.transports.dispatch; print({'anthropic', 'openai', 'httpx2'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
