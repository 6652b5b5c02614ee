"""A throw-away clone, and programs run in it with none of Nido's environment. It is no jail: see docs/agents.md."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nido.errors import Refusal
from nido.formats.redaction import REDACTED, redact
from nido.repos.git import Git
from nido.repos.tree import Tree

_HARMLESS = ("PATH", "LANG", "LC_ALL", "TZ")
_TAIL = 4000


@dataclass(frozen=True)
class Ran:
    status: int | None  # None if it was stopped
    output: str  # its end, redacted


def clone(tree: Tree, folder: Path) -> Git:
    """One commit, with no remote and no way back to where it came from."""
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


def run(command: Sequence[str], folder: Path, *, seconds: float, stdin: str = "", passing: Sequence[str] = ()) -> Ran:
    """`passing` names the variables that an admin has chosen to hand on."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        home, given, said = (Path(scratch, name) for name in ("home", "input", "output"))
        home.mkdir()
        given.write_text(stdin, encoding="utf-8")
        inherited = {name: os.environ[name] for name in (*_HARMLESS, *passing) if name in os.environ}
        environment = {"HOME": str(home), "GIT_TERMINAL_PROMPT": "0"} | inherited
        with given.open("rb") as source, said.open("w+b") as sink:
            try:
                process = subprocess.Popen(
                    command, cwd=folder, env=environment, stdin=source, stdout=sink, stderr=sink, start_new_session=True
                )
            except OSError as error:
                raise Refusal(f"{command[0]} could not be started: {error.strerror}.") from None
            status = None
            try:
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(max(seconds, 0))
            finally:
                with suppress(ProcessLookupError, PermissionError):  # with whatever it has left running
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            sink.seek(max(sink.seek(0, os.SEEK_END) - 4 * _TAIL, 0))
            output = sink.read().decode(errors="replace").replace("\0", "")
    for secret in (value for name in passing if len(value := os.environ.get(name, "")) > 12 and value[0] != "/"):
        output = output.replace(secret, REDACTED)
    return Ran(status, redact(output)[-_TAIL:].strip())
