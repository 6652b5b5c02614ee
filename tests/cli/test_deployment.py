import http.client
import json
import logging
import re
import socket
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path

import httpx
import pytest
import yaml
from celery import Celery
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from nido.config import environment
from nido.config.logging import JsonFormatter, RedactingFormatter
from nido.config.proxy import trust_proxy
from nido.pipeline import heartbeat
from tests.support.reviewer import Reviewer
from tests.support.services import eventually, free_port, redis_server
from tests.support.transcripts import corrected

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PUBLIC = "https://nido.example.org"
# A model run that never ends, for a worker to load.
ENDLESS_TASK = """
import pathlib, sys, time
if "worker" in sys.orig_argv:
    from celery import shared_task

    @shared_task(name="endless")
    def endless(name):
        pathlib.Path(name).touch()
        while pathlib.Path(name).exists():
            time.sleep(0.1)
"""


def test_the_compose_files_own_commands_deliver_while_every_slow_slot_is_taken(nido, checkout, tmp_path, database_url):
    port, log, running = str(free_port()), tmp_path / "log", ["web", "worker", "beat"]
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_TASK)

    def localize(words):
        """Return a container's command, with the address and the program's path changed for this machine."""
        program, *rest = (word.replace("8642", port).replace("0.0.0.0", "127.0.0.1") for word in words)
        return [nido.program.with_name(program), *rest]

    def is_healthy(name):
        check = localize(SERVICES[name]["healthcheck"]["test"][1:])
        return subprocess.run(check, env=nido.env, capture_output=True).returncode == 0

    checkout.git("clone", "--quiet", "--bare", ".", remote := tmp_path / "remote.git")
    with redis_server() as redis_url, log.open("a") as output:
        nido.env |= {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "NIDO_URL": f"http://127.0.0.1:{port}"}
        nido.env["NIDO_ALIVE_FOLDER"] = str(tmp_path / "alive")
        nido.env["PYTHONPATH"] = f"{tmp_path}:{nido.env.get('PYTHONPATH', '')}"
        nido(*SERVICES["migrate"]["command"][1:])
        assert not any(map(is_healthy, running))
        for name in running:
            command = localize(SERVICES[name]["command"])
            nido.started.append(subprocess.Popen(command, env=nido.env, cwd=tmp_path, stdout=output, stderr=output))
        nido("repo", "add", remote, "--name", "app")
        nido("import", corrected().write(tmp_path), "--repo", "app")
        eventually(lambda: all(map(is_healthy, running)))

        with Celery(set_as_current=False) as sender, sender.connection(redis_url) as broker:
            for number in range(2):
                sender.send_task("endless", [f"busy-{number}"], connection=broker)
        eventually(lambda: len(list(tmp_path.glob("busy-*"))) == 2)
        link = nido("link").stdout.strip()
        Reviewer(link).approve("/proposals/1/")

        eventually(lambda: "pnpm" in checkout.git("-C", remote, "show", "main:CLAUDE.md"))
        eventually(lambda: '"task": "nido.pipeline.tasks.deliver_approvals"' in log.read_text())
        report = json.loads(
            subprocess.run(localize(["nido", "doctor", "--json"]), env=nido.env, capture_output=True).stdout
        )
        assert {"database", "broker", "workers", "beat", "git app"} <= {c["check"] for c in report["checks"] if c["ok"]}
        while busy := list(tmp_path.glob("busy-*")):
            busy[0].unlink()
        nido.stop()

    lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    assert not [line for line in lines if line["level"] == "error"]
    assert all("seconds" in line for line in lines if "task" in line)
    assert any(line.get("route") == "/sign-in/" for line in lines)
    assert "token=" not in log.read_text()


def test_compose_has_no_default_secret_and_migrates_first():
    for name in ("web", "worker", "beat"):
        assert SERVICES[name]["depends_on"]["migrate"] == {"condition": "service_completed_successfully"}
        assert ":?" in SERVICES[name]["environment"]["PGPASSWORD"]
    assert ":?" in SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert [port for service in SERVICES.values() for port in service.get("ports", [])] == ["127.0.0.1:8642:8642"]
    assert re.findall(r"^USER (\w+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["1000"]


def test_behind_a_proxy_djangos_deployment_check_is_clean(nido):
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]

    assert "no issues (0 silenced)" in subprocess.check_output(command, env=nido.env | {"NIDO_URL": PUBLIC}, text=True)


def test_behind_a_proxy_only_its_host_and_https_are_served(nido):
    nido.env |= {"NIDO_URL": PUBLIC, "NIDO_MAX_REQUEST_MB": "1"}
    address = nido.serve()
    link = nido("link").stdout.strip()
    proxied = {"Host": "nido.example.org", "X-Forwarded-Proto": "https"}

    with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
        signed_in = client.get(link.removeprefix(PUBLIC), headers=proxied)

        assert "token" not in address
        assert link.startswith(f"{PUBLIC}/sign-in/")
        assert client.get("/healthz").text == "ok\n"
        assert client.get("/patterns/").headers["location"] == f"{PUBLIC}/patterns/"
        assert client.get("/sign-in/", headers=proxied | {"Host": "other.example.org"}).status_code == 400
        assert "max-age" in signed_in.headers["strict-transport-security"]
        cookies = {cookie.name: cookie for cookie in signed_in.cookies.jar}
        assert (cookies["nido_session"].secure, cookies["nido_csrf"].secure) == (True, True)
        form = {"Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in cookies.items())}
        form |= {"X-Forwarded-Proto": "https", "X-CSRFToken": cookies["nido_csrf"].value}  # and the Host rewritten
        for origin, status in [("https://other.example.org", 403), (PUBLIC, 302)]:
            assert client.post("/sign-out/", headers=form | {"Origin": origin}).status_code == status
    with closing(http.client.HTTPConnection("127.0.0.1", httpx.URL(address).port)) as raw:
        raw.request("POST", "/sign-in/", headers={"Content-Length": str(2 << 20)})
        assert raw.getresponse().status == 413


@pytest.mark.parametrize(
    ("peer", "header", "count", "client", "is_trusted"),
    [
        ("10.0.0.1", "192.0.2.1, 192.0.2.7", 1, "192.0.2.7", True),
        ("10.0.0.1", "192.0.2.1, 192.0.2.7:4000, 10.0.0.2", 2, "192.0.2.7", True),
        ("::ffff:10.0.0.1", "2001:db8::7", 1, "2001:db8::7", True),
        ("10.0.0.1", "unknown", 1, "10.0.0.1", True),
        ("192.0.2.9", "192.0.2.7", 1, "192.0.2.9", False),
    ],
)
def test_only_a_trusted_proxy_names_the_client_and_the_scheme(rf, settings, peer, header, count, client, is_trusted):
    settings.TRUSTED_PROXIES, settings.PROXY_COUNT = [ip_network("10.0.0.0/8")], count
    request = rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=header, HTTP_X_FORWARDED_PROTO="https")

    seen = trust_proxy(lambda request: request.META)(request)

    assert (seen["REMOTE_ADDR"], "HTTP_X_FORWARDED_PROTO" in seen) == (client, is_trusted)


def test_the_public_address_is_an_origin(monkeypatch):
    monkeypatch.setenv("NIDO_URL", "https://Nido.Example.org:443/")
    assert environment.read_origin("NIDO_URL") == PUBLIC

    monkeypatch.setenv("NIDO_URL", f"{PUBLIC}/nido")
    with pytest.raises(ImproperlyConfigured, match="NIDO_URL must be an address with no path"):
        environment.read_origin("NIDO_URL")


def test_a_secret_may_come_from_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("NIDO_GIT_TOKENS_FILE", str(tmp_path / "tokens"))
    with pytest.raises(ImproperlyConfigured, match="NIDO_GIT_TOKENS_FILE"):
        environment.read_tokens("NIDO_GIT_TOKENS")

    (tmp_path / "tokens").write_text("a.example=one\nb.example=two\n")

    assert environment.read_tokens("NIDO_GIT_TOKENS") == {"a.example": "one", "b.example": "two"}


@pytest.mark.parametrize("formatter", [JsonFormatter(), RedactingFormatter()])
@pytest.mark.parametrize(
    "place", ["/sign-in/?token={}&repo=app", "/join/{}/", "/sign-in/?next=%2Fjoin%2F{}%2F", 'password="{}"']
)
def test_no_token_reaches_a_log(formatter, place):
    token = "Zq3-x_" + "k7Lm" * 9
    error = ValueError(text := place.format(token))
    record = logging.LogRecord("a", logging.ERROR, "", 0, "Failed: %s", (text,), (ValueError, error, None))

    line = formatter.format(record)

    assert "k7Lm" not in line
    assert line.count("[REDACTED]") == 2
    assert isinstance(formatter, RedactingFormatter) or json.loads(line)["message"].startswith("Failed: ")


def test_pages_and_approve_answer_while_redis_refuses_or_hangs(nido, checkout, tmp_path):
    nido("repo", "add", checkout.path, "--name", "app")
    rules = ["No, use pnpm, not npm.", "Never push to main. I told you!"]
    nido("import", *(corrected(rule).write(tmp_path) for rule in rules), "--repo", "app")
    with socket.socket() as broker:
        broker.bind(("127.0.0.1", 0))
        nido.env["REDIS_URL"] = f"redis://127.0.0.1:{broker.getsockname()[1]}/0"
        reviewer = Reviewer(nido.serve())

        assert reviewer.approve("/proposals/1/").status_code < 400
        broker.listen()  # and never answers
        assert reviewer.approve("/proposals/2/").status_code < 400

        assert reviewer.client.get("/deliveries/").status_code == 200
        assert [proposal["state"] for proposal in nido.json("export", "proposals")] == ["approved"] * 2


def outage_warning():
    return heartbeat.outage_warning_for(heartbeat.expiry_query().first())


def test_the_banner_shows_only_once_a_teams_sweep_has_stopped(db, settings, monkeypatch, django_assert_num_queries):
    def after(seconds):
        later = timezone.now() + timedelta(seconds=seconds)
        monkeypatch.setattr(timezone, "now", lambda: later)

    after(0)
    monkeypatch.setattr(heartbeat, "_STARTED", timezone.now())
    settings.REDIS_URL = "redis://unused"
    assert outage_warning() == ""  # just after start-up

    after(60)
    with django_assert_num_queries(1):
        assert "work is saved" in outage_warning()
    heartbeat.beat()
    first = heartbeat.last_beat()
    after(9)
    heartbeat.beat()
    assert (outage_warning(), heartbeat.last_beat()) == ("", first)

    after(60)
    assert outage_warning()
    heartbeat.beat()
    assert outage_warning() == ""

    after(60)
    settings.REDIS_URL = ""
    assert outage_warning() == ""
