"""The repository's files as they will be once the queued approvals are delivered."""

from contextlib import suppress

from nido.errors import Refusal
from nido.formats.encoding import Uneditable
from nido.formats.logs.ledger.editing import apply_edit
from nido.proposals.change import Change, FileChange, merge_file_changes
from nido.proposals.models import Decision, Proposal
from nido.repos.models import Repository
from nido.repos.tree import Tree


class OutdatedChange(Refusal):
    """A change cannot be delivered, because something has changed since its approval."""


class Workspace:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._changed: dict[str, bytes | None] = {}

    @classmethod
    def after_queue(cls, repository: Repository) -> "Workspace":
        # The queue is read before the tip: one that is delivered in between is in the tip, and is skipped.
        queued = queued_approvals(repository)
        workspace = cls(Tree.for_writing(repository))
        for decision in queued:
            with suppress(OutdatedChange):
                if decision.revision:
                    workspace.apply(decision.revision.change)
        return workspace

    def read(self, path: str) -> bytes | None:
        return self._changed[path] if path in self._changed else self.tree.read(path)

    def apply(self, change: Change) -> list[FileChange]:
        """Apply a change in memory and return its files, with the log edits applied to the current logs."""
        for file in change.files:
            if self.read(file.path) != file.before:
                raise OutdatedChange(f"{file.path} is no longer what the approved diff was built on.")
        files = list(change.files)
        changed = {file.path: file.after for file in files}
        for log in change.log_changes:
            path = log.file.path
            before, after = changed.get(path) or self.read(path), None
            with suppress(Uneditable):
                after = apply_edit(before, log.edit) if before is not None else None
            if after is None:
                raise OutdatedChange(f"Its entry in {path} changed after the diff was approved.")
            files.append(FileChange(path, before, after))
            changed[path] = after
        self._changed.update(changed)
        return merge_file_changes(files)


def queued_approvals(repository: Repository) -> list[Decision]:
    """Return the undelivered approvals, oldest first. An approved proposal's latest decision is its approval."""
    decisions = Decision.objects.filter(proposal__state=Proposal.State.APPROVED, proposal__repository=repository)
    latest = {decision.proposal_id: decision for decision in decisions.select_related("revision").order_by("pk")}
    return sorted(latest.values(), key=lambda decision: decision.pk)
