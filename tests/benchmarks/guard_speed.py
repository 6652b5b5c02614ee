"""Times the guard hook beside a bare start of Python: python -m tests.benchmarks.guard_speed [PYTHON]."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nido.proposals.editing.guard_files import COMMAND
from tests.support.checkout import Checkout
from tests.support.hooks import guard_files

ROUNDS = 60
GUARDS = [
    {"kind": "forbid_command", "commands": ["npm"], "replacement": "pnpm"},
    {"kind": "forbid_command", "commands": ["git push"], "branches": ["main"]},
    {"kind": "protect_paths", "paths": ["generated/", ".env"], "against": "edits and commits"},
    {"kind": "require_text", "commands": ["git commit"], "text": "Reviewed-by:"},
    {"kind": "require_argument", "tool": "Bash", "argument": "timeout", "maximum": 600_000, "if_missing": "allow"},
    {"kind": "require_check", "checks": ["make test"], "before": "commit, push or end of turn", "exempt": ["*.md"]},
]
EVENTS = {
    "before a command": ("PreToolUse", "Bash", {"command": "cd db && CI=1 make test 2>&1 | tail -20"}),
    "after an edit": ("PostToolUse", "Edit", {"file_path": "db/schema.sql"}),
    "before a commit": ("PreToolUse", "Bash", {"command": "git add -A && git commit -m \"$(cat <<'E'\nWork\nE\n)\""}),
    "end of a turn": ("Stop", "", {}),
}


def main(python):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= dict.fromkeys(("HOME", "NIDO_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"), scratch)
        project = Checkout(Path(scratch, "app"), guard_files(*GUARDS)).path
        os.environ |= {"CLAUDE_PROJECT_DIR": str(project), "PATH": f"{Path(python).parent}:{os.environ['PATH']}"}
        runs = {"python3 -c pass": ("python3 -c pass", {})}
        for name, (event, tool, arguments) in EVENTS.items():
            place = {"session_id": "one", "cwd": str(project)}
            runs[name] = (COMMAND, {"hook_event_name": event, "tool_name": tool, "tool_input": arguments, **place})
        times = {name: [] for name in runs}
        for _ in range(ROUNDS):  # in turns, so that a busy moment slows all alike
            for name, (command, event) in runs.items():
                began = time.perf_counter()
                done = subprocess.run(["sh", "-c", command], input=json.dumps(event).encode(), capture_output=True)
                times[name].append(time.perf_counter() - began)
                assert not done.returncode
                assert b"systemMessage" not in done.stdout
    bare = statistics.median(times["python3 -c pass"])
    for name, seconds in times.items():
        print(f"{name:18} {statistics.median(seconds) * 1000:5.1f} ms  {statistics.median(seconds) / bare:.2f}x")


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else sys.executable)
