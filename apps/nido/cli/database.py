"""Bringing the database up to date, so that no command needs a set-up step."""

import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from nido.errors import Refusal

_MIGRATION_LOCK = 0x6E69646F  # any number that no other program on this database uses
_COPIES_KEPT = 3


def migrate_if_needed() -> None:
    is_new_file = connection.vendor == "sqlite" and not _ready_mark().exists()
    if is_new_file or is_behind():
        with one_at_a_time():
            if connection.vendor == "sqlite" and (applied := applied_migrations()) and is_behind():
                _copy_sqlite_file(len(applied))
            migrate()


def migrate() -> None:
    """Call inside `one_at_a_time`."""
    if not connection.introspection.table_names():
        _create_tables()
    else:
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
    _ready_mark().touch()


def _create_tables() -> None:
    """An empty database has no history to replay, and replaying it would take seconds."""
    executor = MigrationExecutor(connection)
    with connection.schema_editor() as editor:
        editor.create_model(executor.recorder.Migration)
        for model in apps.get_models():
            editor.create_model(model)
        applied = (executor.recorder.Migration(app=app, name=name) for app, name in executor.loader.graph.nodes)
        executor.recorder.migration_qs.bulk_create(applied)


def is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def applied_migrations() -> list[tuple[str, str]]:
    return sorted(MigrationExecutor(connection).recorder.applied_migrations())


def from_a_newer_nido(migrations: list[tuple[str, str]]) -> bool:
    return not set(migrations) <= set(MigrationLoader(None).graph.nodes)


@contextmanager
def one_at_a_time() -> Iterator[None]:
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


def _ready_mark() -> Path:
    """Until it exists, nobody opens the SQLite file outside the lock: two switches to WAL at once would fail."""
    return Path(settings.NIDO_HOME) / ".ready"


def _copy_sqlite_file(version: int) -> None:
    """Named for its state, so that an upgrade that keeps failing never crowds out the last good copy."""
    folder = Path(settings.NIDO_HOME) / "backups"
    target = folder / f"before-upgrade-{version:04}.sqlite3"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            (draft := Path(scratch, "copy")).touch(mode=0o600)
            with closing(sqlite3.connect(draft)) as copy:
                connection.connection.backup(copy)
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(f"The database was not upgraded, because it could not be copied to {folder}: {error}.") from None
    for old in sorted(set(folder.glob("before-upgrade-*.sqlite3")) - {target}, reverse=True)[_COPIES_KEPT - 1 :]:
        old.unlink()
    print(f"Upgrading the database. A copy of it as it was is in {target}.", file=sys.stderr)
