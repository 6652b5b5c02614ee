"""The checkout that a folder belongs to: its root, its logs, and a private place for remembered failures."""

import hashlib
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nido.errors import Refusal

FOLDER = ".learnings"
_LOG = "HEALS.md"


@dataclass(frozen=True)
class Project:
    root: Path
    git_folder: Path | None = None
    main: Path | None = None  # the main checkout, if this is a linked worktree

    @classmethod
    def around(cls, folder: Path) -> "Project":
        folder = folder.resolve()
        found = git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir").splitlines()
        if len(found) != 3:
            above = [folder, *(each for each in folder.parents if each != Path.home())]
            return cls(next((each for each in above if (each / FOLDER).is_dir()), folder))
        root, own, common = ((folder / each).resolve() for each in found)
        return cls(root, own, common.parent if common != own and common.name == ".git" else None)

    def logs(self) -> list[Path]:
        roots = filter(None, [self.root, self.main])
        paths = (path for root in roots for path in [*sorted((root / FOLDER).glob("*.md")), root / _LOG])
        return [path for path in paths if os.path.isfile(path)]

    def log_root(self) -> Path:
        """A log that git ignores would be deleted with its worktree, so that one is kept in the main checkout."""
        is_fleeting = self.main and not (self.root / FOLDER).exists()
        return self.main if self.main and is_fleeting and self.ignores(f"{FOLDER}/{_LOG}") else self.root

    def heal_log(self) -> Path:
        usual, loose = self.log_root() / FOLDER / _LOG, self.log_root() / _LOG
        return loose if loose.is_file() and not usual.exists() else usual

    def ignores(self, path: str) -> bool:
        return bool(git(self.root, "check-ignore", path))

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

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def portable(self, output: str) -> str:
        """The same error then reads the same in every clone."""
        return output.replace(f"{self.root}/", "") if self.root.name else output


def git(folder: Path, *arguments: str) -> str:
    """Empty where git fails or is missing."""
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return os.fsdecode(done.stdout)


def write_whole(path: Path, data: bytes, mode: int | None = None) -> None:
    """A reader sees the old file or the new one, even after a crash."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as stream:
            if mode is not None:
                draft.chmod(mode)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
