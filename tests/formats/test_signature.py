import pytest

from nido.formats.transcripts.excerpt import Action
from nido.formats.transcripts.signature import diagnose

BASH = Action("Bash", "make check")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Exit code 127\n(eval):1: command not found: uv", "Exit code 127\n/bin/bash: line 3: uv: command not found"),
        ("Error at 2026-07-01T09:00:01Z after 1.5s", "Error at 2026-08-02 10:30:00 after 12s"),
        ("cannot open /tmp/tmpab12/a.txt", "cannot open /private/var/folders/zz/T/b.txt"),
        ("error: request req_011CabC9xyz failed", "error: request req_99Zk3LmnOp failed"),
        ("fatal: bad object 3f2a9c1d", "fatal: bad object 77e0b1aa90"),
        ("\x1b[31merror\x1b[0m in /Users/one/app/a.py:12", "error in /home/two/app/a.py:40"),
    ],
)
def test_times_ids_and_temporary_paths_are_no_part_of_a_signature(one, other):
    assert diagnose(one, BASH).signature == diagnose(other, BASH).signature


def test_different_failures_keep_different_signatures():
    outputs = ["command not found: uv", "command not found: yarn", "Error: HTTP 404", "Error: HTTP 403"]

    assert len({diagnose(output, BASH).signature for output in outputs}) == 4


@pytest.mark.parametrize(
    ("output", "failure_class"),
    [
        ("Exit code 1\nbuilding\nModuleNotFoundError: No module named 'yaml'", "deterministic"),
        ("429 Too Many Requests", "transient"),
        ("Command timed out after 2m", "transient"),
        ("Cannot connect to the Docker daemon", "shared_service"),
        ("Exit code 3\nsomething odd", "unknown"),
    ],
)
def test_failures_are_classed(output, failure_class):
    assert diagnose(output, BASH).failure_class == failure_class


def test_a_hooks_block_is_told_from_a_failure():
    assert diagnose("PreToolUse:Bash hook error: use pnpm", BASH).blocked
    assert not diagnose("Exit code 1", BASH).blocked
