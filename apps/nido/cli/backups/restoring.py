"""Loading a backup into an empty database, in the shape that it was made in, and migrating from there."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from nido.cli.backups import archive, tables
from nido.cli.database import applied_migrations, from_a_newer_nido, migrate, one_at_a_time
from nido.errors import Refusal
from nido.formats.redaction import redact
from nido.repos.models import Repository

_FILLED_BY_MIGRATING = {"auth_permission", "django_content_type"}
_BATCH = 200


def restore(file: IO[bytes]) -> archive.Header:
    header = archive.checked_header(file)
    if from_a_newer_nido(header.migrations):
        raise Refusal(archive.NEWER)
    with one_at_a_time():
        if (applied := applied_migrations()) != header.migrations:
            _reshape(applied, header.migrations)
        models = tables.tables_at(header.migrations)
        try:
            with transaction.atomic():
                _require_empty(models)
                _load(models, archive.content(file))
        except (DatabaseError, ValidationError, LookupError, TypeError, ValueError) as error:
            reason = redact(str(error)).partition("\n")[0].rstrip(".")
            raise Refusal(f"The database did not take this backup, so nothing was restored: {reason}.") from None
        migrate()
    _move_clones(Path(header.home))
    return header


def _require_empty(models: dict[str, tables.Model]) -> None:
    for name, model in models.items():
        if name not in tables.TRANSIENT | _FILLED_BY_MIGRATING and model._base_manager.exists():
            raise Refusal(
                f"This database is not empty: {name} has rows. "
                "Restore into a new one, by giving another NIDO_HOME or DATABASE_URL."
            )


def _reshape(applied: list[tuple[str, str]], wanted: list[tuple[str, str]]) -> None:
    """From nothing, because not every migration can be undone."""
    if from_a_newer_nido(applied):
        raise Refusal("A newer Nido has migrated this database. Restore into a new one.")
    if applied:
        _require_empty(present := tables.tables_at(applied))
        with connection.schema_editor() as editor:
            for name in [*present, "django_migrations"]:
                editor.execute(editor.sql_delete_table % {"table": editor.quote_name(name)})
    executor = MigrationExecutor(connection)
    in_order = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(wanted, plan=[step for step in in_order if (step[0].app_label, step[0].name) in wanted])


def _load(models: dict[str, tables.Model], content: Iterable[archive.Heading | archive.Row]) -> None:
    with connection.cursor() as cursor:
        for name in _FILLED_BY_MIGRATING & set(models):
            cursor.execute(f"DELETE FROM {name}")
    headings: list[archive.Heading] = []
    rows: list[archive.Row] = []

    def flush() -> None:
        if rows:
            tables.insert(models[headings[-1].table], headings[-1].columns, rows)
            rows.clear()

    # In any order of tables: foreign keys are checked when the transaction ends.
    for item in content:
        if isinstance(item, archive.Heading):
            flush()
            headings.append(item)
        else:
            rows.append(item)
            if len(rows) == _BATCH:
                flush()
    flush()
    for heading in headings:
        tables.continue_ids(models[heading.table], heading.last_id)


def _move_clones(old_home: Path) -> None:
    for repository in Repository.objects.exclude(clone=""):
        if Path(repository.clone).is_relative_to(old_home):
            clone = str(Path(settings.NIDO_HOME, "clones", Path(repository.clone).name))
            path = clone if repository.path == repository.clone else repository.path
            Repository.objects.filter(pk=repository.pk).update(clone=clone, path=path)
