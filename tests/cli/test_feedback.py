import json
import shlex
import sys

import pytest

from tests.support import answers
from tests.support.services import free_port
from tests.support.transcripts import corrected

CORRECTIONS = {"The lock file looks different now": ["uses-npm", "Install packages with pnpm."]}


@pytest.fixture
def app(nido, checkout, tmp_path):
    nido("repo", "add", checkout.path, "--name", "app")
    nido("import", *(corrected(*CORRECTIONS, f"2026-07-0{day}").write(tmp_path) for day in (1, 2)), "--repo", "app")
    return nido


def test_the_users_own_agent_can_judge_with_no_key(app, tmp_path):
    prompt = app("feedback", "next", "--repo", "app").stdout
    (tmp_path / "answer.json").write_text(json.dumps(answers.answer_to(prompt, CORRECTIONS)))
    (tmp_path / "bad.json").write_text("{}")

    assert "refused" in app("feedback", "submit", "bad.json", "--repo", "app", status=1).stderr
    app("feedback", "submit", "answer.json", "--repo", "app")

    assert app("feedback", "next", "--repo", "app").stdout == ""
    report = app("feedback", "report", "--repo", "app").stdout
    assert "Install packages with pnpm.\n  recurrence 2, process, suggested for CLAUDE.md" in report


def test_the_next_batch_of_any_task_can_be_printed_as_json(app):
    batch = app.json("feedback", "next", "--task", "all", "--json")

    assert (batch["task"], batch["prompt"] + "\n") == ("judge", app("feedback", "next", "--repo", "app").stdout)
    assert [turn["id"] for turn in batch["turns"]] == [turn["id"] for turn in answers.turns_in(batch["prompt"])]
    assert all(turn["path"].endswith(".jsonl") and turn["line"] > 0 for turn in batch["turns"])
    assert app("feedback", "next", "--task", "draft", "--json", "--repo", "app").stdout == ""
    assert "must be one of" in app("feedback", "run", "--task", "sing", "--repo", "app", status=2).stderr


def test_a_configured_command_judges_only_after_the_estimate_and_a_yes(app):
    command = shlex.join([sys.executable, answers.__file__, json.dumps(CORRECTIONS)])
    app.env |= {"NIDO_JUDGE": "command", "NIDO_JUDGE_COMMAND": command}

    assert "4 turns to judge with the configured command: about" in app("feedback", "run", "--repo", "app").stdout
    assert app.json("export", "patterns") == []

    app("feedback", "run", "--repo", "app", "--yes")
    assert [pattern["recurrence"] for pattern in app.json("export", "patterns")] == [2]


def test_with_no_network_an_import_works_and_says_what_it_lacks(app, tmp_path):
    offline = {
        "NIDO_EMBEDDINGS": "on",
        "HF_HOME": str(tmp_path / "models"),
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
    }

    done = app("import", corrected().write(tmp_path), "--repo", "app", **offline)

    assert "Without the embedding model" in done.stderr
    assert len(app.json("export", "patterns")) == 1
