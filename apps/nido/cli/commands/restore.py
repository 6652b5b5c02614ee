"""`nido restore`."""

import shutil
import sys
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from typing import IO

from django.conf import settings

from nido.cli.backups.restoring import restore
from nido.errors import Refusal
from nido.repos.clones import catch_up
from nido.repos.leases import lease
from nido.repos.models import Repository
from nido.writeback.deliver import write_lease


def run(options: Namespace) -> None:
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if str(options.file) == "-" else options.file.open("rb")
            if not stack.enter_context(file).seekable():  # it is read twice
                shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile(dir=settings.NIDO_HOME)))
        except OSError as error:
            raise Refusal(f"{options.file} cannot be read: {str(error.strerror).lower()}.") from None
        header = restore(file)
    for repository in Repository.objects.all():
        if not repository.git.directory.exists() and (trouble := _fetch(repository)):
            print(f"warning: {repository.name}: {trouble}", file=sys.stderr)
    print(f"Restored the backup of {header.made}.")


def _fetch(repository: Repository) -> str:
    if not repository.clone:
        return f"its checkout, {repository.path}, is not on this machine."
    try:
        with lease(write_lease(repository), wait=True):
            catch_up(repository)
    except Refusal as refusal:
        return f"{refusal} A running Nido tries again every minute."
    return ""
