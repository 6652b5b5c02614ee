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
from nido.formats.logs.heals.filing import id_for, with_heal
from nido.formats.logs.heals.rendering import NewHeal
from nido.formats.redaction import redact
from nido.kit.project import FOLDER, Project, write_whole

_LARGEST_ARTIFACT = 1024**2


@dataclass(frozen=True)
class Artifact:
    name: str
    data: bytes
    mode: int


def artifact(given: str) -> Artifact:
    path = Path(given)
    if not path.is_file() or path.stat().st_size > _LARGEST_ARTIFACT:
        raise Refusal(f"--artifact {given} must be a file of at most 1 MB.")
    data = path.read_bytes()
    if b"\0" not in data and (redacted := redact(text := data.decode(errors="replace"))) != text:
        data = redacted.encode()
    return Artifact(re.sub(r"[^\w.-]", "_", redact(path.name)), data, 0o755 if os.access(path, os.X_OK) else 0o644)


def file_heal(project: Project, heal: NewHeal, artifacts: list[Artifact], is_recurrence: bool) -> LogEntry:
    root, log = project.log_root(), project.heal_log()
    if (target := log.resolve()).name != log.name:
        raise Refusal(f"{project.shown(log)} is a link to {target.name}, and only a heal log is ever written.")
    target.parent.mkdir(exist_ok=True)
    with _locked(target.parent):
        data, mode = b"", None
        with suppress(FileNotFoundError):
            data, mode = target.read_bytes(), stat.S_IMODE(target.stat().st_mode)
        folder = root / FOLDER / "heals" / id_for(data, heal.key, heal.time.date())
        if artifacts and not folder.resolve().is_relative_to((root / FOLDER).resolve()):
            raise Refusal(f"{project.shown(folder)} leads out of {FOLDER}, so no artifact is written there.")
        places = _places(folder, artifacts)
        filing = with_heal(
            data, replace(heal, artifacts=tuple(str(each.relative_to(root)) for each in places)), is_recurrence
        )
        for path, kept in places.items():
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(path, kept.data, kept.mode)
        write_whole(target, filing.data, mode)
    return filing.entry


def _places(folder: Path, artifacts: list[Artifact]) -> dict[Path, Artifact]:
    """Never over another file of the same name."""
    places: dict[Path, Artifact] = {}
    for each in artifacts:
        names = (folder / (each.name if number == 1 else f"{number}-{each.name}") for number in count(1))
        free = (path for path in names if not path.exists() or path.read_bytes() == each.data)
        places[next(path for path in free if places.get(path, each) == each)] = each
    return places


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file behind, and it ends with the process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
