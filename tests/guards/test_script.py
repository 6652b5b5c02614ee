"""The assembled hook script, and upgrading from the released one."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from nido.guards.assembler import AssemblyError, assemble
from nido.guards.hook.project import GUARDS
from nido.guards.script import build_script
from nido.proposals.chores.guard_self_test import run_self_test
from nido.proposals.editing.guard_files import SCRIPT, SETTINGS
from tests.support.hooks import Agent, guard_files
from tests.support.transcripts import corrected

RELEASED_SCRIPT = (Path(__file__).parent / "fixtures/nido_guard_0.1.0.txt").read_text(encoding="utf-8")
CHECK = {"kind": "require_check", "checks": ["make test"], "before": "commit"}


def test_the_script_keeps_to_python_3_9_and_to_quick_imports():
    tree = ast.parse(build_script(), feature_version=(3, 9))

    imported = {node.names[0].name for node in tree.body if isinstance(node, ast.Import)}
    imported |= {node.module for node in tree.body if isinstance(node, ast.ImportFrom)}

    assert imported <= {"__future__", "fnmatch", "json", "os", "re", "sys"}


@pytest.mark.parametrize("seed", ["1", "2"])
def test_every_process_builds_the_same_script(seed):
    command = [sys.executable, "-c", "from nido.guards.script import build_script; print(build_script(), end='')"]

    assert subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True) == build_script()


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("def resolve_path(): pass", "the name resolve_path is already taken by nido.formats.shell.command"),
        ("from glob import glob as os", "line 2: the name os is already taken by `import os`"),
        ("filter = 1", "the name filter is already taken by builtins"),
        ("import yaml", "line 2: yaml is not in the standard library"),
        ("def load():\n    import yaml", "line 3: yaml is not in the standard library"),
        ("from nido.errors import Refusal", "nido.errors is not in the standard library or the hook"),
        ("from . import other", r"\. is not in the standard library"),
        ("from nido.guards.hook.events import Call as ToolCall", "without `as`"),
        ("import nido.guards.hook.events", "from MODULE import NAME"),
    ],
)
def test_a_module_that_would_break_the_script_is_refused(tmp_path, monkeypatch, source, error):
    (tmp_path / "extra_module.py").write_text(f'"""An extra module."""\n{source}\n')
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(AssemblyError, match=error):
        assemble(["nido.formats.shell.command", "extra_module"])


@pytest.mark.parametrize(
    ("script", "is_trusted"),
    [(RELEASED_SCRIPT, True), (RELEASED_SCRIPT.replace("\n", "\r\n"), True), (RELEASED_SCRIPT + "pass\n", False)],
    ids=["released", "with CRLF", "edited"],
)
def test_the_released_script_passes_the_self_test_unless_it_was_edited(repo, checkout, script, is_trusted):
    checkout.commit(guard_files(CHECK) | {SCRIPT: script})

    _, faults = run_self_test(repo.row)

    assert (not faults, not repo.queue()) == (is_trusted, is_trusted)


def test_the_next_approval_upgrades_the_released_script_and_its_sessions_go_on(repo, checkout):
    checkout.commit(guard_files(CHECK) | {SCRIPT: RELEASED_SCRIPT})
    settings, agent = checkout.committed(SETTINGS), Agent(checkout.path)
    agent.edits("a.py")
    agent.runs("make test", fails=True)

    repo.ingest(corrected(day="2026-07-01"), corrected(day="2026-07-02"))
    repo.approve(repo.only_proposal())
    repo.deliver()

    assert checkout.last_changed() == [GUARDS, SCRIPT]
    assert ((checkout.path / SCRIPT).read_text(), checkout.committed(SETTINGS)) == (build_script(), settings)
    assert run_self_test(repo.row) == (2, {})
    assert agent.runs("npm install").decision == "block"
    assert "`make test` failed" in agent.runs("git commit -m x").reason
    agent.runs("make test")
    assert agent.runs("git commit -m x").decision == "allow"
