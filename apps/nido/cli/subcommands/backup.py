"""`nido backup` writes all of Nido's data to one file."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from nido.errors import Refusal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="- is standard output")


def run(options: Namespace) -> None:
    from nido.cli.backups.saving import save, save_to_path

    if str(options.file) == "-":
        if sys.stdout.isatty():
            raise Refusal("A backup is not text. Redirect it to a file; with `docker compose`, add -T.")
        print(f"Backed up {save(sys.stdout.buffer):,} rows.", file=sys.stderr)
        return
    try:
        print(f"Backed up {save_to_path(options.file):,} rows to {options.file}.")
    except OSError as error:
        raise Refusal(f"{options.file} cannot be written: {str(error.strerror).lower()}.") from None
