"""Nido's own clone of a remote. It holds no work of its own: its branches only ever follow the remote's."""

import shutil
import time
import uuid
from pathlib import Path

from django.conf import settings

from nido.errors import Refusal
from nido.formats.redaction import redact
from nido.repos.credentials import run_signed_in
from nido.repos.git import TIME_LIMIT, Git, GitError
from nido.repos.models import Repository


def make_clone(url: str, branch: str) -> Path:
    clones = Path(settings.NIDO_HOME) / "clones"
    clones.mkdir(exist_ok=True)
    target, wanted = clones / uuid.uuid4().hex, [f"--branch={branch}"] if branch else []
    try:
        run_signed_in(Git(clones), url, "clone", "--quiet", "--origin=origin", *wanted, "--", url, str(target))
    except GitError as error:
        shutil.rmtree(target, ignore_errors=True)
        raise Refusal(f"{redact(url)} could not be cloned; {error}") from None
    return target


def catch_up(repository: Repository) -> None:
    """Call under the repository's write lease."""
    git, branch = repository.git, repository.branch
    if not git.directory.exists():  # deleted, or not restored with the database
        make_clone(repository.url, "").rename(git.directory)
    _remove_stale_locks(git)
    run_signed_in(git, repository.url, "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "origin")
    if (tip := remote_tip(repository, branch)) and tip != git.tip(branch):
        git.run("checkout", "--quiet", "--force", "-B", branch, tip, env={"GIT_LFS_SKIP_SMUDGE": "1"})


def remote_tip(repository: Repository, branch: str) -> str | None:
    """As of the last fetch."""
    return repository.git.ref(f"refs/remotes/origin/{branch}")


def push(repository: Repository, commit: str, branch: str) -> None:
    run_signed_in(repository.git, repository.url, "push", "--quiet", "origin", f"{commit}:refs/heads/{branch}")


def delete_branch(repository: Repository, branch: str, expected: str) -> None:
    """Only if it is still at `expected`, so that nobody's later push is lost."""
    ref = f"refs/heads/{branch}"
    unless_moved = f"--force-with-lease={ref}:{expected}"
    run_signed_in(repository.git, repository.url, "push", "--quiet", unless_moved, "origin", f":{ref}")


def _remove_stale_locks(git: Git) -> None:
    """Only Nido runs git here, so a lock that is older than the time limit is a killed process's."""
    folder = git.directory / ".git"
    for lock in [*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")]:
        if time.time() - lock.stat().st_mtime > TIME_LIMIT:
            lock.unlink()
