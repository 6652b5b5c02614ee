"""Finding a delivery in a branch's history, when its commit may have been rebased or squashed."""

from nido.formats.encoding import decode
from nido.formats.rulefiles.undoing import contains_edit
from nido.proposals.change import FileChange
from nido.repos.tree import Tree
from nido.writeback.messages import TRAILER
from nido.writeback.models import Delivery


def find_commit_by_trailer(delivery: Delivery, tip: str | None) -> str | None:
    """Return the commit in `tip`'s history that has the delivery's id or its message trailer, or None."""
    git = delivery.repository.git
    if not (tip and (delivery.commit or delivery.base)):
        return None
    if git.contains(tip, delivery.commit):
        return delivery.commit
    trailer = f"--grep={TRAILER}: {delivery.token}"
    return next(iter(git.commits(tip, "--fixed-strings", trailer, since=delivery.base)), None)


def find_commit_by_content(delivery: Delivery, tip: str | None) -> str | None:
    """Return the commit that brought the change's lines to the branch, or None. A squash may drop the trailer."""
    git = delivery.repository.git
    if not (tip and delivery.side_branch):
        return None
    files = delivery.change.files or delivery.change.shown
    touching = git.commits(tip, "--first-parent", since=delivery.side_branch.base, paths=[f.path for f in files])
    holding = (c for c in touching if all(contains_change(file, Tree(git, c).read(file.path)) for file in files))
    commit = next(holding, None)
    return delivery.commit if commit and git.contains(commit, delivery.commit) else commit


def contains_change(file: FileChange, content: bytes | None) -> bool:
    """Return True if the content includes the file's change."""
    return contains_edit(*(decode(version or b"") for version in (file.before, file.after, content)))
