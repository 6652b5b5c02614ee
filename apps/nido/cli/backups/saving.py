"""Writing a backup of one moment, while others go on writing to the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from nido.cli.backups import archive, tables
from nido.cli.database import applied_migrations, from_a_newer_nido
from nido.errors import Refusal


def save(file: IO[bytes]) -> int:
    """Returns the number of rows."""
    with _snapshot():
        migrations = applied_migrations()
        if from_a_newer_nido(migrations):
            raise Refusal("A newer Nido has migrated this database, so a backup by this one would miss data.")
        header = archive.Header(timezone.now().isoformat(timespec="seconds"), str(settings.NIDO_HOME), migrations)
        kept = [model for name, model in sorted(tables.tables_at(migrations).items()) if name not in tables.TRANSIENT]
        return archive.write(file, header, chain.from_iterable(map(tables.read, kept)))


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
        else:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                yield
