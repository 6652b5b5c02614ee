"""Moving a branch to a new commit, and its working tree with it."""

from pathlib import Path

from nido.repos import clones
from nido.repos.errors import Refusal
from nido.repos.git import Git, GitError
from nido.repos.models import Repository

_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_LOG": "a bisect",
}


def check_ready(repository: Repository, paths: list[str]) -> None:
    """Raise the reason, if the branch cannot move just now. `git merge` misses some of these and exits 0."""
    git, branch = repository.git, repository.branch
    if not git.tip(branch) and not git.checkout_of(branch):
        raise Refusal(f"The branch {branch} no longer exists.")
    for worktree in git.worktrees():
        # A rebase detaches the head, so a detached working tree may be about to move our branch.
        if worktree.branch in (branch, "") and worktree.path.is_dir():
            _check_idle(Git(worktree.path), branch, is_on_branch=bool(worktree.branch))
    checkout = git.checkout_of(branch)
    for path, state in checkout.uncommitted(paths).items() if checkout else []:
        raise Refusal(f"{path} {state}. Nido never overwrites it: commit it, or undo this and pick another file.")


def move_branch(repository: Repository, old: str | None, new: str) -> None:
    git, branch = repository.git, repository.branch
    if repository.url:
        clones.push(repository, new)
    elif checkout := git.checkout_of(branch):
        if git.tip(branch) != old:
            raise Refusal(f"{branch} moved while the commit was being made.")
        flags = ["--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"]
        checkout.run("-c", f"branch.{branch}.mergeOptions=", "merge", *flags, new)
    else:
        git.run("update-ref", "-m", "nido: approved revision", f"refs/heads/{branch}", new, old or "")
    if not holds(repository, new):
        raise Refusal(f"git did not move {branch} to the new commit.")


def holds(repository: Repository, commit: str) -> bool:
    git = repository.git
    if not (tip := git.tip(repository.branch)):
        return False
    if tip == commit:
        return True
    try:
        git.run("cat-file", "-e", commit)
    except GitError:
        return False  # it never reached a branch, and git has collected it
    return not git.text("rev-list", "--max-count=1", commit, f"^{tip}")


def _check_idle(checkout: Git, branch: str, *, is_on_branch: bool) -> None:
    def exists(name: str) -> bool:
        return Path(checkout.directory, checkout.text("rev-parse", "--git-path", name)).exists()

    folder = Path(checkout.text("rev-parse", "--absolute-git-dir"))
    for marker, operation in _OPERATIONS.items():
        if (folder / marker).exists() and (is_on_branch or _is_rebasing(folder / marker, branch)):
            raise Refusal(f"The checkout is in the middle of {operation}. This goes on once that is finished.")
    for lock in ["index.lock", "HEAD.lock", f"refs/heads/{branch}.lock"] if is_on_branch else []:
        if exists(lock):
            raise Refusal(f"Another git command holds {lock}. If none is running, delete that file.")


def _is_rebasing(state: Path, branch: str) -> bool:
    name = state / "head-name"
    return name.is_file() and name.read_bytes().strip() == f"refs/heads/{branch}".encode()
