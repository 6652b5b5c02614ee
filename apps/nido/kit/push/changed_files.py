"""Finding the checkout's files that have changed since they were last read."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nido.formats.locations import agent_folders, belongs, walk
from nido.kit.push.checkout import Checkout, untracked_logs
from nido.kit.push.outbox import Outbox


@dataclass(frozen=True)
class File:
    path: Path
    stamp: list[int]
    is_log: bool
    may_resume: bool


def changed_files(checkout: Checkout, patterns: list[str], outbox: Outbox, *, again: bool) -> list[File]:
    """Logs first and then the newest transcripts, as an import takes them."""
    folders = checkout.working_folders()
    is_ours = cache(lambda cwd: belongs(cwd, folders, [os.path.expanduser(each).rstrip("/") for each in patterns]))
    logs = [log for folder in folders for log in untracked_logs(folder)]
    transcripts = [path for root in agent_folders() for path in walk(root) if path.suffix == ".jsonl"]
    known, outbox.origins, found = outbox.origins, {}, []
    for path in [*logs, *transcripts]:
        with suppress(OSError):  # deleted since it was listed, or not this person's to read
            status, is_log, earlier = path.stat(), path.suffix == ".md", outbox.stamps.get(str(path))
            stamp = [status.st_size, status.st_mtime_ns]
            if not is_log:
                inode, cwd = known.get(str(path), (None, ""))
                if inode != status.st_ino or not cwd:
                    cwd = _working_folder(path)
                outbox.origins[str(path)] = [status.st_ino, cwd]
            if (again or stamp != earlier) and (is_log or is_ours(cwd)):
                # Changed but no longer: it was edited somewhere in the middle.
                found.append(File(path, stamp, is_log, not again and (not earlier or earlier[0] < status.st_size)))
    return sorted(found, key=lambda file: (not file.is_log, -file.stamp[1]))


def _working_folder(path: Path) -> str:
    from nido.formats.transcripts.reader import peek  # a push with nothing new loads no parser

    return peek(path).cwd
