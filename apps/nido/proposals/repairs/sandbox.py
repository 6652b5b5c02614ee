"""Running programs in a temporary clone, without Nido's environment variables. This is not a security boundary."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nido.errors import Refusal
from nido.formats.redaction import REDACTED, redact
from nido.processes import run_process
from nido.repos.git import Git
from nido.repos.tree import Tree

_SAFE_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ")
_MAX_OUTPUT = 4000  # characters


@dataclass(frozen=True)
class SandboxResult:
    status: int | None  # None if the time limit stopped it
    output: str  # the end of its output, redacted


def clone(tree: Tree, folder: Path) -> Git:
    """Copy the tree's commit into a new repository that has no remote and no other history."""
    if not tree.commit:
        raise Refusal("The repository has no commit for an agent to start from.")
    folder.mkdir()
    git = Git(folder)
    git.run("init", "--quiet", "--template=", "--initial-branch=main")
    for key, value in {"core.autocrlf": "false", "user.name": "Agent", "user.email": "agent@nido.invalid"}.items():
        git.run("config", key, value)
    git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", str(tree.git.directory), tree.commit)
    git.run("reset", "--quiet", "--hard", tree.commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})
    return git


def run(
    command: Sequence[str], folder: Path, *, seconds: float, stdin: str = "", passing: Sequence[str] = ()
) -> SandboxResult:
    """Run the command in the folder with an empty HOME. `passing` names more environment variables to pass on."""
    inherited = {name: os.environ[name] for name in (*_SAFE_VARIABLES, *passing) if name in os.environ}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            result = run_process(
                command,
                time_limit=seconds,
                stdin=stdin.encode(),
                cwd=folder,
                env={"HOME": home, "GIT_TERMINAL_PROMPT": "0"} | inherited,
                max_output=4 * _MAX_OUTPUT,
                merge_stderr=True,
                stop_children=True,
            )
        except OSError as error:
            raise Refusal(f"{command[0]} could not be started: {error.strerror}.") from None
    output = result.stdout.decode(errors="replace").replace("\0", "")
    for secret in (value for name in passing if len(value := os.environ.get(name, "")) > 12 and value[0] != "/"):
        output = output.replace(secret, REDACTED)
    return SandboxResult(result.status, redact(output)[-_MAX_OUTPUT:].strip())
