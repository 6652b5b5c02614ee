"""Inserting and fetching many rows at once, without building a model object for each."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db import connection, models


def insert_new(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert the rows that break no unique constraint. JSON values come as text, and times through `db_time`."""
    if not rows:
        return
    quote = connection.ops.quote_name
    names, marks = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        statement = f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING"
        cursor.executemany(statement, rows)


def fetch_in(rows: "models.QuerySet[Any, Any]", field: str, values: Collection[object]) -> Iterator[Any]:
    """Yield the rows that match `field__in`, for any number of values."""
    for piece in in_chunks(values):
        yield from rows.filter(**{f"{field}__in": piece})


def in_chunks(values: Collection[Any], size: int = 900) -> Iterator[list[Any]]:
    """Split the values into lists. By default, each fits SQLite's limit on parameters."""
    listed = list(values)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def db_time(time: datetime) -> str:
    """Format a UTC time as Django writes it to SQLite. Postgres reads the same text, as its connection is in UTC."""
    return time.isoformat(" ")[: -len("+00:00")]
