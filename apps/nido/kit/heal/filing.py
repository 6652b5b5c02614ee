"""Writing a heal and its artifacts to disk, one agent at a time."""

import fcntl
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from nido.errors import Refusal
from nido.formats.logs.entry import LogEntry
from nido.formats.logs.heals.filing import add_heal, entry_id_for
from nido.formats.logs.heals.rendering import NewHeal
from nido.formats.redaction import redact
from nido.kit.project import LOG_FOLDER, LocalProject, write_atomically

_MAX_ARTIFACT_BYTES = 1024**2


@dataclass(frozen=True)
class Artifact:
    name: str
    data: bytes
    mode: int


def read_artifact(given: str) -> Artifact:
    path = Path(given)
    if not path.is_file() or path.stat().st_size > _MAX_ARTIFACT_BYTES:
        raise Refusal(f"--artifact {given} must be a file of at most 1 MB.")
    data = path.read_bytes()
    if b"\0" not in data and (redacted := redact(text := data.decode(errors="replace"))) != text:
        data = redacted.encode()
    return Artifact(re.sub(r"[^\w.-]", "_", redact(path.name)), data, 0o755 if os.access(path, os.X_OK) else 0o644)


def file_heal(project: LocalProject, heal: NewHeal, artifacts: list[Artifact], is_recurrence: bool) -> LogEntry:
    """Write the heal into the log and its artifacts beside it, and return the log's entry."""
    root, log = project.log_root(), project.heal_log()
    if (target := log.resolve()).name != log.name:
        raise Refusal(f"{project.display_path(log)} is a link to {target.name}, and only a heal log is ever written.")
    target.parent.mkdir(exist_ok=True)
    with _lock_folder(target.parent):
        data, mode = b"", None
        with suppress(FileNotFoundError):
            data, mode = target.read_bytes(), stat.S_IMODE(target.stat().st_mode)
        folder = root / LOG_FOLDER / "heals" / entry_id_for(data, heal.key, heal.time.date())
        if artifacts and not folder.resolve().is_relative_to((root / LOG_FOLDER).resolve()):
            raise Refusal(f"{project.display_path(folder)} leads out of {LOG_FOLDER}, so no artifact is written there.")
        paths = _choose_paths(folder, artifacts)
        filing = add_heal(
            data, replace(heal, artifacts=tuple(str(each.relative_to(root)) for each in paths)), is_recurrence
        )
        for path, artifact in paths.items():
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(path, artifact.data, artifact.mode)
        write_atomically(target, filing.data, mode)
    return filing.entry


def _choose_paths(folder: Path, artifacts: list[Artifact]) -> dict[Path, Artifact]:
    """Return a path for each artifact, numbering its name if a different file already has it."""
    paths: dict[Path, Artifact] = {}
    for each in artifacts:
        names = (folder / (each.name if number == 1 else f"{number}-{each.name}") for number in count(1))
        free = (path for path in names if not path.exists() or path.read_bytes() == each.data)
        paths[next(path for path in free if paths.get(path, each) == each)] = each
    return paths


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which leaves no lock file behind and ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
