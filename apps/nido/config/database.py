"""Bringing the database up to date, so that no command needs a set-up step."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

_MIGRATION_LOCK = 0x6E69646F  # any number that no other program on this database uses


def migrate_if_needed() -> None:
    is_new_file = connection.vendor == "sqlite" and not _ready_mark().exists()
    if is_new_file or _is_behind():
        with _one_at_a_time():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            _ready_mark().touch()


def _ready_mark() -> Path:
    """Until it exists, nobody opens the SQLite file outside the lock: two switches to WAL at once would fail."""
    return Path(settings.NIDO_HOME) / ".ready"


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        from filelock import FileLock

        with FileLock(Path(settings.NIDO_HOME) / ".migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
