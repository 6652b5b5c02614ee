"""Collecting a revision's edits. Every one passes the path policy here."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from django.utils import timezone

from nido.errors import Refusal
from nido.formats.encoding import Uneditable, decode, edit_text
from nido.formats.logs.entry import EntryEdit
from nido.formats.logs.ledger.editing import apply_edit
from nido.proposals.change import Change, FileChange, PinnedChange, WrittenCount
from nido.proposals.destinations.instructions import AGENTS_MD, CLAUDE_MD
from nido.proposals.editing.workspace import Workspace
from nido.repos.models import Repository
from nido.repos.policy import check_repairable, check_writable


class LeftOut(Refusal):
    """A log cannot be part of this diff."""


class Edits:
    def __init__(self, repository: Repository, workspace: Workspace) -> None:
        self.repository, self.workspace, self.tree = repository, workspace, workspace.tree
        self.day = timezone.localdate(timezone=repository.zone)
        self.rule = ""
        self.allows_code = False  # in an agent's repair, and its revert
        self.notices: list[str] = []
        self.counts: list[WrittenCount] = []
        self.left_out: list[str] = []
        self._files: dict[str, FileChange] = {}
        self._pinned: list[PinnedChange] = []

    def read(self, path: str) -> bytes | None:
        target = self.tree.resolve(path)
        edited = self._files | {pinned.file.path: pinned.file for pinned in self._pinned}
        return edited[target].after if target in edited else self.workspace.read(target)

    def text(self, path: str) -> str:
        return decode(self.read(path) or b"")

    def edit(self, path: str, change: Callable[[str], str]) -> str:
        """Returns the file that is written, which may be a symlink's target."""
        target, current = self.tree.resolve(path), self.read(path)
        try:
            self.put(path, edit_text(self._opening(target) if current is None else current, change))
        except Uneditable as error:
            raise Refusal(f"{target}: {error}") from None
        return target

    def put(self, path: str, content: bytes | None, *, executable: bool = False) -> None:
        """None deletes the file, or empties it where the repository allows no deleting."""
        target = self.tree.resolve(path)
        if self.allows_code and target == path:
            check_repairable(path, self.repository.open_paths)
        else:
            check_writable(target, through=path)
        if content is None and not self.repository.may_delete:
            content = b"{}\n" if target.endswith(".json") else self._opening(target)
            self.notices.append(f"{target} is left behind, as Nido may delete no file here (see --allow-deleting).")
        self._files[target] = FileChange(target, self.workspace.read(target), content, executable)

    def read_log(self, path: str) -> bytes | None:
        """Raises LeftOut unless the log is committed as it stands, or is not there at all."""
        target, checkout = self.tree.resolve(path), self.repository.checkout
        check_writable(target, through=path)
        content = self.read(path)
        if content is None and Path(self.repository.path, target).is_file():
            raise LeftOut(f"{target} is not tracked by git.")
        if checkout and content is not None and checkout.uncommitted_paths([target]):
            raise LeftOut(f"{target} has uncommitted edits.")
        return content

    def pin(self, path: str, find: Callable[[bytes], EntryEdit | None]) -> bool:
        """An edit of one log entry, to be spliced in again at delivery. Says whether there was one to make."""
        target, before = self.tree.resolve(path), self.read_log(path)
        try:
            edit = find(before) if before is not None else None
            after = apply_edit(before, edit) if before is not None and edit else None
        except Uneditable as error:
            raise LeftOut(f"{target}: {error}") from None
        if not edit or after in (None, before):
            return False
        self._pinned.append(PinnedChange(FileChange(target, before, after), edit))
        return True

    def change(self, remedy: str) -> Change:
        files = tuple(file for file in self._files.values() if file.after != file.before)
        if self.is_empty:
            raise Refusal("The repository already has this, so there is nothing to change.")
        return Change(
            remedy, self.day, files, None, tuple(self._pinned), tuple(self.counts), tuple(self.left_out), self.rule
        )

    @property
    def is_empty(self) -> bool:
        return not self._pinned and all(file.after == file.before for file in self._files.values())

    def check_changed(self, message: str) -> None:
        if self.is_empty:
            raise Refusal(message)

    def _opening(self, path: str) -> bytes:
        """A CLAUDE.md hides the AGENTS.md beside it from Claude Code, unless it imports that."""
        folder, name = posixpath.split(path)
        hides_agents = name == CLAUDE_MD and self.tree.item(posixpath.join(folder, AGENTS_MD))
        return f"@{AGENTS_MD}\n".encode() if hides_agents else b""
