"""An export as JSON or CSV."""

import csv
import io
import json
from collections.abc import Iterable
from datetime import date

from nido.exports.tables import Columns

_FORMULA_OPENINGS = ("=", "+", "-", "@")


def as_json(items: Iterable[object], columns: Columns) -> str:
    return json.dumps(_rows(items, columns), ensure_ascii=False, indent=2) + "\n"


def as_csv(items: Iterable[object], columns: Columns) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(columns)
    writer.writerows([_cell(value) for value in row.values()] for row in _rows(items, columns))
    return text.getvalue()


def _rows(items: Iterable[object], columns: Columns) -> list[dict[str, object]]:
    return [{name: _plain(read(item)) for name, read in columns.items()} for item in items]


def _plain(value: object) -> object:
    return value.isoformat() if isinstance(value, date) else None if value == "" else value


def _cell(value: object) -> object:
    if isinstance(value, bool | dict):
        return json.dumps(value)
    # A spreadsheet would run it.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_OPENINGS) else value
