"""A person's working tree: whether they are in the middle of something, and putting their files back."""

from collections.abc import Sequence
from pathlib import Path

from nido.repos.git import Git, GitError
from nido.repos.tree import Tree
from nido.writeback.retry_policy import Obstacle

_OPERATIONS = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "BISECT_LOG": "a bisect",
}


def check_idle(git: Git, branch: str, locks: Sequence[str] = ()) -> None:
    """`git merge` misses some of these, and exits 0. With `locks`, only those are looked for."""
    operations = {} if locks else _OPERATIONS
    for worktree in git.worktrees():
        # A rebase detaches the head, so a detached working tree may be about to move our branch.
        if worktree.branch not in (branch, "") or not worktree.path.is_dir():
            continue
        checkout = Git(worktree.path)
        folder = Path(checkout.text("rev-parse", "--absolute-git-dir"))
        for marker, operation in operations.items():
            if (folder / marker).exists() and (worktree.branch or _is_rebasing(folder / marker, branch)):
                raise Obstacle(f"The checkout is in the middle of {operation}. This goes on once that is finished.")
        if operations and worktree.branch and checkout.text("ls-files", "--unmerged"):
            raise Obstacle("The checkout has conflicts to resolve. This goes on once they are.")
        for lock in locks or ["index.lock", "HEAD.lock"] if worktree.branch else []:
            _check_absent(folder, lock)
    if not locks:
        _check_absent(git.directory / git.text("rev-parse", "--git-common-dir"), f"refs/heads/{branch}.lock")


def restore(checkout: Git, written: Tree, paths: list[str]) -> list[str]:
    """Take Nido's bytes, and only those, out of the index and the working tree. Returns the files that had them."""
    head, restored = Tree(checkout, checkout.head()), []
    for path in paths:
        ours, theirs = (item.object_id if (item := tree.item(path)) else None for tree in (written, head))
        staged = next(iter(checkout.text("ls-files", "--stage", "--", path).split()[1:2]), None)
        file = checkout.directory / path
        on_disk = checkout.text("hash-object", "--", path) if file.is_file() else None
        if ours == theirs or ours not in (staged, on_disk):
            continue
        if {staged, on_disk} - {ours, theirs}:
            raise GitError(f"{path} has been edited since, so Nido left it alone.")
        if theirs:
            checkout.run("restore", "--source=HEAD", "--staged", "--worktree", "--", path)
        else:
            checkout.run("update-index", "--force-remove", "--", path)
            file.unlink(missing_ok=True)
        restored.append(path)
    return restored


def _check_absent(folder: Path, lock: str) -> None:
    if (folder / lock).exists():
        raise Obstacle(f"Another git command holds {lock}. If none is running, delete {folder / lock}.")


def _is_rebasing(state: Path, branch: str) -> bool:
    name = state / "head-name"
    return name.is_file() and name.read_bytes().strip() == f"refs/heads/{branch}".encode()
