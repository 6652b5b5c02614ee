import csv
import io
import json
import socket

import pytest

from tests.support.logs import heal
from tests.support.services import eventually
from tests.support.transcripts import Transcript, corrected

INTERFACE = {
    "turns": "id agent conversation time text path line",
    "entries": "entry_id kind title status pattern_key declared_count logged path line",
    "occurrences": "id kind record_id path line conversation time text pattern",
    "patterns": "id key title recurrence evidenced declared verdict status first_seen last_seen promotion_due outcome",
    "proposals": "id pattern remedy state text url commit",
}


@pytest.fixture
def app(nido, checkout):
    nido("repo", "add", checkout.path, "--name", "app")
    return nido


def test_import_export_and_health_have_the_documented_fields_and_a_second_import_changes_nothing(
    app, checkout, projects
):
    checkout.write({".learnings/HEALS.md": heal()})
    transcripts = [corrected(day=day, cwd=checkout.path) for day in ("2026-07-01", "2026-07-08")]
    paths = [transcript.write(projects) for transcript in transcripts]

    summary = app.json("import", "--json")
    exports = {kind: app.json("export", kind) for kind in INTERFACE}

    assert summary == {"files": 3, "conversations": 2, "entries": 1, "corrections": 2, "changed": 3, "warnings": []}
    assert all(set(fields.split()) <= set(exports[kind][0]) for kind, fields in INTERFACE.items())
    correction = exports["occurrences"][1]
    assert (correction["path"], correction["line"]) == (str(paths[0]), 3)
    assert (correction["record_id"], correction["time"]) == tuple(
        transcripts[0].records[2][k] for k in ("uuid", "timestamp")
    )
    assert correction["pattern"] == exports["patterns"][0]["id"] == exports["proposals"][0]["pattern"]
    first_week = app.json("health", "--json")["weeks"][0]
    assert [first_week[k] for k in ("week", "patterns", "structured_ratio", "corrections")] == ["2026-06-29", 2, 0, 1]
    assert app.json("import", "--json") == summary | {"changed": 0}
    assert {kind: app.json("export", kind) for kind in INTERFACE} == exports


def test_a_broken_line_is_a_warning_that_names_its_place(app, tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b"{oops\n" + corrected().bytes)

    done = app("import", path, "--repo", "app", "--json")

    assert f"warning: {path}:1: not valid JSON" in done.stderr
    assert [(w["path"], w["line"]) for w in json.loads(done.stdout)["warnings"]] == [(str(path), 1)]
    assert json.loads(done.stdout)["corrections"] == 1


def test_a_users_mistake_gets_one_sentence(app, tmp_path):
    assert app("serve", "nowhere", status=1).stderr == "nido: nowhere does not exist.\n"
    assert app("repo", "add", "home", "--name", "b", status=1).stderr == "nido: home is not a git repository.\n"
    assert app("import", "gone", "--repo", "app", status=1).stderr == "nido: gone does not exist.\n"
    assert app("health", "--repo", "b", status=1).stderr == "nido: No repository is named b. Known: app.\n"
    assert "needs REDIS_URL" in app("worker", status=1).stderr
    assert "not a time" in app("import", "--repo", "app", "--since", "soon", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in app("serve", "--port", taken.getsockname()[1], status=1).stderr


@pytest.mark.parametrize(
    ("variable", "value"), [("DATABASE_URL", "mysql://a:hush@b/c"), ("REDIS_URL", "hush"), ("NIDO_HOME", "/dev/null/x")]
)
def test_a_wrong_setting_is_named_and_not_repeated(nido, variable, value):
    message = nido("health", "--repo", "app", status=1, **{variable: value}).stderr

    assert variable in message
    assert "hush" not in message


def test_with_nothing_found_the_import_says_where_it_looked(app, projects):
    assert str(projects.parent) in app("import", "--repo", "app").stderr


def test_session_alone_means_the_current_one(app, checkout, projects):
    current, _ = (corrected(cwd=checkout.path).write(projects) for _ in range(2))

    done = app("import", "--repo", "app", "--json", "--session", CLAUDE_CODE_SESSION_ID=current.stem)

    assert json.loads(done.stdout)["files"] == 1
    app("import", "--repo", "app", "--session", status=2, CLAUDE_CODE_SESSION_ID="")


def test_a_deferred_analysis_is_done_by_the_next_run(app, tmp_path):
    path = corrected().write(tmp_path)

    assert app.json("import", path, "--defer", "--json")["corrections"] == 0
    assert app.json("import", "--json")["files"] == 0
    assert len(app.json("export", "patterns")) == 1


def test_a_csv_cell_is_never_a_formula(app, tmp_path):
    app("import", corrected("=1+1 Never push to main. I told you!").write(tmp_path), "--repo", "app")

    [row] = csv.DictReader(io.StringIO(app("export", "occurrences", "--repo", "app", "--format", "csv").stdout))

    assert row["text"] == "'=1+1 Never push to main. I told you!"


def test_no_secret_reaches_the_data_folder(nido, checkout, tmp_path):
    nido.env.pop("DATABASE_URL", None)
    token = "ghp_" + "z9Y8" * 9
    nido("repo", "add", checkout.path, "--name", "app")
    transcript = corrected(f"Never paste {token} again.").ran(f"curl -u me:{token}").failed(token).replied(token)
    (tmp_path / "HEALS.md").write_text(heal(more=f"- Note: {token}"))

    nido("import", transcript.write(tmp_path), "HEALS.md", "--repo", "app")

    stored = b"".join(path.read_bytes() for path in (tmp_path / "nido_home").iterdir())
    assert b"Never paste [REDACTED] again." in stored
    assert token.encode() not in stored


def test_serve_picks_up_new_lines_and_log_edits(nido, checkout, projects):
    transcript = Transcript(cwd=checkout.path).ran("npm i")
    transcript.write(projects)
    nido.serve(checkout.path)

    transcript.said("No, use pnpm, not npm.").write(projects)
    eventually(lambda: nido.json("export", "proposals"))
    checkout.write({".learnings/HEALS.md": heal(count=3)})

    eventually(lambda: [pattern["recurrence"] for pattern in nido.json("export", "patterns")] == [3, 1])


@pytest.mark.parametrize("command", ["--help", "heal --help", "push --help", "feedback next --help"])
def test_help_and_the_commands_for_a_laptop_do_not_load_django(nido, command):
    imported = nido(*command.split(), PYTHONPROFILEIMPORTTIME="1").stderr

    assert "nido.cli.main" in imported
    assert "django" not in imported
