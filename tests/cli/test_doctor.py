import json
import os
import shutil
import threading
from argparse import Namespace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nido.cli.doctor import checks
from nido.cli.subcommands import doctor
from nido.failures.models import JudgeChoice
from nido.language.meaning import hub
from tests.support.deliveries import routed
from tests.support.services import free_port
from tests.support.stand_in_agent import StandIn

KEY = "plain-words-for-a-key"


@pytest.fixture
def failed_checks(db, capsys, monkeypatch):
    """A function that runs `nido doctor`, and returns the failed checks."""
    monkeypatch.setattr(checks, "is_database_missing", lambda: False)  # the tests' database is no file

    def run():
        status, report = doctor.run(Namespace(json=True)), json.loads(capsys.readouterr().out)
        assert KEY not in str(report)
        found = {check["check"]: f"{check['detail']} {check['mend']}" for check in report["checks"] if not check["ok"]}
        assert status == bool(found) != report["ok"]
        return found

    return run


@pytest.fixture
def model_server():
    class Handler(BaseHTTPRequestHandler):  # it takes no POST, which is what costs money
        def do_GET(self):
            server.paths.append(self.path)
            self.send_response(200 if KEY in str(self.headers) else 401)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_new_data_folder_passes_every_check(nido):
    nido.env.pop("DATABASE_URL", None)

    assert [line.split()[0] for line in nido("doctor").stdout.splitlines()] == ["ok"] * 4


def test_services_that_are_down_get_a_line_each_and_no_password(nido):
    down = f"nido:{KEY}@127.0.0.1:{free_port()}"

    result = nido("doctor", status=1, DATABASE_URL=f"postgres://{down}/nido", REDIS_URL=f"redis://{down}/0")

    database, broker, *_ = result.stdout.splitlines()
    assert (database[:15], broker[:13]) == ("WRONG database:", "WRONG broker:")
    assert database.endswith("correct DATABASE_URL.")
    assert broker.endswith("correct REDIS_URL.")
    assert KEY not in result.stdout + result.stderr


def test_a_database_that_needs_migrating_is_reported_and_not_changed(nido, database_url):
    assert "Run `nido migrate`." in nido("doctor", status=1, DATABASE_URL=database_url).stdout


def test_a_checkout_that_is_gone_is_named(failed_checks, repo, checkout):
    assert failed_checks() == {}

    shutil.rmtree(checkout.path)

    assert "no longer exists" in failed_checks()["git app"]


def test_the_remote_and_the_forge_are_tried_and_left_unchanged(failed_checks, checkout, reviewer, tmp_path, settings):
    with routed("request", checkout, reviewer, tmp_path, settings) as repo:
        assert failed_checks() == {}
        assert (repo.branches(), repo.forge.requests) == (["main"], [])

        settings.GIT_TOKENS = {repo.forge.host: KEY}
        found = failed_checks()

    assert set(found) == {"git app", "forge app"}
    assert all("NIDO_GIT_TOKENS" in line for line in found.values())


@pytest.mark.parametrize(("kind", "path"), [("anthropic", "/v1/models/small"), ("openai", "/v1/models")])
def test_a_models_key_is_tried_without_asking_it_anything(failed_checks, model_server, settings, kind, path):
    url = f"http://127.0.0.1:{model_server.server_port}"
    settings.JUDGE = settings.JUDGE | {"kind": kind, "model": "small", "base_url": url, "api_key": KEY}
    assert (failed_checks(), model_server.paths) == ({}, [path])

    settings.JUDGE |= {"api_key": "another-key"}

    assert "does not accept the key" in failed_checks()["model"]


def test_a_judge_that_is_chosen_must_be_there(failed_checks, repo, settings, tmp_path):
    JudgeChoice.objects.create(repository=repo.row, uses_model=True)
    assert "app asks for one" in failed_checks()["model"]

    settings.JUDGE = settings.JUDGE | {"kind": "command", "command": f"{tmp_path}/missing --key {KEY}"}

    assert "NIDO_JUDGE_COMMAND" in failed_checks()["model"]


def test_an_agent_is_asked_one_question(failed_checks, settings, monkeypatch, tmp_path):
    agent = StandIn(tmp_path / "bin", "codex")
    monkeypatch.setenv("PATH", agent.first_on(os.environ["PATH"]))
    settings.JUDGE = settings.JUDGE | {"kind": "codex"}
    assert (failed_checks(), len(agent.calls)) == ({}, 1)

    agent.will(error="Not logged in")

    assert "Not logged in" in failed_checks()["model"]


def test_a_failed_download_of_the_embedding_model_is_reported(failed_checks, settings, monkeypatch, tmp_path):
    settings.EMBEDDINGS, settings.NIDO_HOME = True, tmp_path
    monkeypatch.setattr(hub, "is_downloaded", lambda: False)
    assert failed_checks() == {}

    (tmp_path / ".no-embeddings").touch()

    assert "HF_HOME" in failed_checks()["embeddings"]
