"""The checkout that is pushed from: its worktrees, its untracked logs, and its private folder in NIDO_HOME."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from nido.errors import Refusal
from nido.formats.locations import find_checkout_logs
from nido.kit.project import run_git


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_folder: Path  # the one that its worktrees share

    @classmethod
    def containing(cls, folder: Path) -> "Checkout":
        found = run_git(folder, "rev-parse", "--show-toplevel", "--git-common-dir").splitlines()
        if len(found) != 2:
            raise Refusal("This folder is not in a git checkout.")
        return cls(*((folder / each).resolve() for each in found))

    @property
    def private_folder(self) -> Path:
        return nido_home() / "push" / short_hash(str(self.git_folder))

    def working_folders(self) -> list[Path]:
        """Return the folders of the checkout and of all its worktrees."""
        lines = run_git(self.root, "worktree", "list", "--porcelain").splitlines()
        listed = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
        # In a submodule, git lists its own folder in place of the first working tree.
        return list(dict.fromkeys([*(folder for folder in listed if folder != self.git_folder), self.root]))


def untracked_logs(folder: Path) -> list[Path]:
    """Return the logs that git does not track. The server reads the tracked ones from its own clone."""
    logs = {str(log.relative_to(folder)): log for log in find_checkout_logs(folder)}
    others = (
        run_git(folder, "--literal-pathspecs", "ls-files", "--others", "-z", "--", *logs).split("\0") if logs else []
    )
    return [log for name, log in logs.items() if name in others]


def nido_home() -> Path:
    if not (folder := os.environ.get("NIDO_HOME")):
        import platformdirs

        folder = platformdirs.user_data_dir("nido")
    return Path(folder).expanduser().resolve()


def make_private_folder(folder: Path) -> Path:
    """Create the folder and its missing parents, readable by this user only, and return it."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def short_hash(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:16]
