"""The repository's files as they will be once the approvals that are still queued have landed."""

from contextlib import suppress

from nido.errors import Refusal
from nido.formats.encoding import Uneditable
from nido.formats.logs.ledger.editing import apply_edit
from nido.proposals.change import Change, FileChange, merged
from nido.proposals.models import Decision, Proposal
from nido.repos.models import Repository
from nido.repos.tree import Tree


class Moved(Refusal):
    """Something is no longer as it was when a change was approved."""


class Workspace:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._ahead: dict[str, bytes | None] = {}

    @classmethod
    def after_queue(cls, repository: Repository) -> "Workspace":
        # The queue is read before the tip: one that lands in between is then in the tip, and no longer applies.
        queued = queued_approvals(repository)
        workspace = cls(Tree.for_writing(repository))
        for decision in queued:
            with suppress(Moved):
                if decision.revision:
                    workspace.apply(decision.revision.change)
        return workspace

    def read(self, path: str) -> bytes | None:
        return self._ahead[path] if path in self._ahead else self.tree.read(path)

    def apply(self, change: Change) -> list[FileChange]:
        """Play a change on top, and return its files with each log's lines spliced into today's log."""
        for file in change.files:
            if self.read(file.path) != file.before:
                raise Moved(f"{file.path} is no longer what the approved diff was built on.")
        files = list(change.files)
        ahead = {file.path: file.after for file in files}
        for pinned in change.pinned:
            path = pinned.file.path
            before, after = ahead.get(path) or self.read(path), None
            with suppress(Uneditable):
                after = apply_edit(before, pinned.edit) if before is not None else None
            if after is None:
                raise Moved(f"Its entry in {path} changed after the diff was approved.")
            files.append(FileChange(path, before, after))
            ahead[path] = after
        self._ahead.update(ahead)
        return merged(files)


def queued_approvals(repository: Repository) -> list[Decision]:
    """In the order of approval. An approved proposal's latest decision is its approval."""
    decisions = Decision.objects.filter(proposal__state=Proposal.State.APPROVED, proposal__repository=repository)
    latest = {decision.proposal_id: decision for decision in decisions.select_related("revision").order_by("pk")}
    return sorted(latest.values(), key=lambda decision: decision.pk)
