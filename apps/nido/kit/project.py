"""The project that a folder belongs to: its root, its logs, and a private folder for remembered failures."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nido.errors import Refusal

LOG_FOLDER = ".learnings"
_HEAL_LOG = "HEALS.md"


@dataclass(frozen=True)
class LocalProject:
    root: Path
    git_folder: Path | None = None
    main_checkout: Path | None = None  # set if this is a linked worktree

    @classmethod
    def containing(cls, folder: Path) -> "LocalProject":
        """Return the git checkout that holds the folder, or without git, the nearest folder with `.learnings`."""
        folder = folder.resolve()
        found = run_git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir").splitlines()
        if len(found) != 3:
            candidates = [folder, *(each for each in folder.parents if each != Path.home())]
            return cls(next((each for each in candidates if (each / LOG_FOLDER).is_dir()), folder))
        root, own, common = ((folder / each).resolve() for each in found)
        return cls(root, own, common.parent if common != own and common.name == ".git" else None)

    def logs(self) -> list[Path]:
        roots = filter(None, [self.root, self.main_checkout])
        paths = (path for root in roots for path in [*sorted((root / LOG_FOLDER).glob("*.md")), root / _HEAL_LOG])
        return [path for path in paths if os.path.isfile(path)]

    def log_root(self) -> Path:
        """Return the checkout that holds the heal log: the main one, if a worktree's log would be deleted with it."""
        has_no_logs = self.main_checkout and not (self.root / LOG_FOLDER).exists()
        return (
            self.main_checkout
            if self.main_checkout and has_no_logs and self.is_ignored(f"{LOG_FOLDER}/{_HEAL_LOG}")
            else self.root
        )

    def heal_log(self) -> Path:
        standard, at_root = self.log_root() / LOG_FOLDER / _HEAL_LOG, self.log_root() / _HEAL_LOG
        return at_root if at_root.is_file() and not standard.exists() else standard

    def is_ignored(self, path: str) -> bool:
        return bool(run_git(self.root, "check-ignore", path))

    def private_folder(self) -> Path:
        if self.git_folder and os.access(self.git_folder, os.W_OK):
            folder = self.git_folder / "nido-heal"
        else:
            name = hashlib.sha256(bytes(self.root)).hexdigest()[:16]
            folder = Path(tempfile.gettempdir(), f"nido-heal-{os.getuid()}-{name}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # `verify` runs the commands that it finds there
            raise Refusal(f"{folder} belongs to another user, so failures cannot be remembered in it.")
        return folder

    def display_path(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def strip_root(self, output: str) -> str:
        """Remove the project's root from the paths in the output, so that an error is the same in every clone."""
        return output.replace(f"{self.root}/", "") if self.root.name else output


def run_git(folder: Path, *arguments: str) -> str:
    """Run git in the folder and return its output, or "" if git fails or is not installed."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace the file atomically: a reader sees the old content or the new, even after a crash."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with temporary.open("wb") as stream:
            if mode is not None:
                temporary.chmod(mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
