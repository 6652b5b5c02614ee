import json
import signal
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.services import eventually
from tests.support.transcripts import corrected

FILES, CALLS = 120, 300


@pytest.fixture
def history(tmp_path):
    for number in range(FILES):
        transcript = corrected()
        for call in range(CALLS):
            transcript.ran(f"make target-{number}-{call}")
        transcript.write(tmp_path / "history")
    return tmp_path / "history"


def count(nido, table):
    url = nido.env.get("DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(f"{nido.env['NIDO_HOME']}/nido.sqlite3")) as database:
        return database.execute(f"SELECT count(*) FROM ingest_{table}").fetchone()[0]


def assert_whole(nido):
    assert [count(nido, table) for table in ("conversation", "turn", "toolcall")] == [
        FILES,
        2 * FILES,
        FILES * (CALLS + 1),
    ]
    assert [pattern["recurrence"] for pattern in nido.json("export", "patterns")] == [FILES]


def test_a_killed_import_resumes_with_nothing_lost_or_doubled(nido, checkout, history):
    nido("repo", "add", checkout.path, "--name", "app")
    killed = nido.start("import", history, "--repo", "app")
    eventually(lambda: count(nido, "source"))
    killed.kill()
    assert killed.wait() == -signal.SIGKILL

    nido("import", history, "--repo", "app")

    assert_whole(nido)


def test_two_imports_at_once_give_the_result_of_one(nido, checkout, history):
    first_runs = [nido.start("repo", "add", checkout.path, "--name", name) for name in ("app", "twin")]
    assert [run.wait() for run in first_runs] == [0, 0]

    imports = [nido.start("import", history, "--repo", "app", "--json") for _ in range(2)]

    assert [json.loads(run.stdout.read())["corrections"] for run in imports] == [FILES, FILES]
    assert_whole(nido)
