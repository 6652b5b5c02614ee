"""`nido backup`."""

import os
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from nido.cli.backups.archive import is_backup
from nido.cli.backups.saving import save
from nido.errors import Refusal


def run(options: Namespace) -> None:
    if str(options.file) == "-":
        if sys.stdout.isatty():
            raise Refusal("A backup is not text. Redirect it to a file; with `docker compose`, add -T.")
        print(f"Backed up {save(sys.stdout.buffer):,} rows.", file=sys.stderr)
        return
    try:
        print(f"Backed up {_save_as(options.file):,} rows to {options.file}.")
    except OSError as error:
        raise Refusal(f"{options.file} cannot be written: {str(error.strerror).lower()}.") from None


def _save_as(path: Path) -> int:
    """An earlier backup of that name stays until the new one is whole."""
    if path.exists() and not _may_replace(path):
        raise Refusal(f"{path} exists and is not a backup, so it is left alone. Give another name.")
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".nido-") as scratch:
        (draft := Path(scratch, "backup")).touch(mode=0o600)
        with draft.open("wb") as file:
            rows = save(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return rows


def _may_replace(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not path.stat().st_size or is_backup(file)
