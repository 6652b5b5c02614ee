"""Loads a backup into an empty database at the backup's own schema, and then migrates it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from nido.cli.backups import archive, tables
from nido.cli.database import (
    applied_migrations,
    find_unknown_migrations,
    migrate,
    migration_lock,
    refuse_newer_database,
)
from nido.errors import Refusal
from nido.formats.redaction import redact
from nido.repos.clones import update_clone
from nido.repos.leases import lease
from nido.repos.models import Repository
from nido.writeback.deliver import write_lease_name

_FILLED_BY_MIGRATING = {"auth_permission", "django_content_type"}
_BATCH_SIZE = 200


def restore(file: IO[bytes]) -> archive.Header:
    header = archive.read_verified_header(file)
    if find_unknown_migrations(header.migrations):
        raise Refusal(archive.NEWER_BACKUP_MESSAGE)
    with migration_lock():
        refuse_newer_database()
        if (applied := applied_migrations()) != header.migrations:
            _rebuild_schema(applied, header.migrations)
        models = tables.models_after(header.migrations)
        try:
            with transaction.atomic():
                _require_empty(models)
                _load_rows(models, archive.read_content(file))
        except (DatabaseError, ValidationError, LookupError, TypeError, ValueError) as error:
            reason = redact(str(error)).partition("\n")[0].rstrip(".")
            raise Refusal(f"The database rejected this backup, so nothing was restored: {reason}.") from None
        migrate()
    _update_clone_paths(Path(header.home))
    return header


def fetch_missing_clones() -> Iterator[str]:
    """Clone each repository whose folder is missing, and yield a warning for each that cannot be cloned."""
    for repository in Repository.objects.all():
        if repository.git.directory.exists():
            continue
        if not repository.clone:
            yield f"{repository.name}: its checkout, {repository.path}, is not on this machine."
            continue
        try:
            with lease(write_lease_name(repository), wait=True):
                update_clone(repository)
        except Refusal as refusal:
            yield f"{repository.name}: {refusal} A running Nido tries again every minute."


def _require_empty(models: dict[str, tables.Model]) -> None:
    for name, model in models.items():
        if name not in tables.NOT_BACKED_UP | _FILLED_BY_MIGRATING and model._base_manager.exists():
            raise Refusal(
                f"This database is not empty: {name} has rows. "
                "Restore into a new one, by giving another NIDO_HOME or DATABASE_URL."
            )


def _rebuild_schema(applied: list[tuple[str, str]], wanted: list[tuple[str, str]]) -> None:
    """Drop the empty tables and apply the wanted migrations. Migrating backwards is not always possible."""
    if applied:
        _require_empty(existing := tables.models_after(applied))
        with connection.schema_editor() as editor:
            for name in [*existing, "django_migrations"]:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})
    executor = MigrationExecutor(connection)
    in_order = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(wanted, plan=[step for step in in_order if (step[0].app_label, step[0].name) in wanted])


def _load_rows(models: dict[str, tables.Model], content: Iterable[archive.TableHeader | archive.Row]) -> None:
    with connection.cursor() as cursor:
        for name in _FILLED_BY_MIGRATING & set(models):
            cursor.execute(f"DELETE FROM {name}")
    headers: list[archive.TableHeader] = []
    rows: list[archive.Row] = []

    def flush() -> None:
        if rows:
            tables.insert_rows(models[headers[-1].table], headers[-1].columns, rows)
            rows.clear()

    # The order of the tables does not matter: foreign keys are checked when the transaction ends.
    for item in content:
        if isinstance(item, archive.TableHeader):
            flush()
            headers.append(item)
        else:
            rows.append(item)
            if len(rows) == _BATCH_SIZE:
                flush()
    flush()
    for header in headers:
        tables.set_id_sequence(models[header.table], header.last_id)


def _update_clone_paths(old_home: Path) -> None:
    """Point the clones that were in the old data folder to this one."""
    for repository in Repository.objects.exclude(clone=""):
        if Path(repository.clone).is_relative_to(old_home):
            clone = str(Path(settings.NIDO_HOME, "clones", Path(repository.clone).name))
            path = clone if repository.path == repository.clone else repository.path
            Repository.objects.filter(pk=repository.pk).update(clone=clone, path=path)
