"""Separate what people wrote in a ledger entry from what Nido wrote, so that nothing is counted twice."""

from dataclasses import dataclass, replace
from datetime import date

import msgspec

from nido.failures.judging.findings import normalise_name
from nido.failures.models import LedgerCount
from nido.formats.logs.entry import EntryKind, LogEntry
from nido.ingest.models import Entry
from nido.repos.models import Repository


@dataclass(frozen=True)
class LedgerValues:
    """The count and status that an entry states. `count` is None if it states none."""

    count: int | None = None
    last_seen: date | None = None
    applied_as: str = ""
    applied_on: date | None = None


class CountsWrittenByNido:
    def __init__(self, repository: Repository) -> None:
        rows = LedgerCount.objects.filter(pattern__repository=repository).order_by("pk")
        self._rows = {(normalise_name(row.heading), row.count, row.last_seen): row for row in rows}
        self._added = {normalise_name(row.heading) for row in rows if row.replaced is None}

    def was_added_by_nido(self, entry: Entry) -> bool:
        return entry.kind == EntryKind.LEDGER and normalise_name(entry.title) in self._added

    def values_set_by_people(self, entry: Entry | LogEntry) -> LedgerValues:
        """Return the entry's values as they would be if Nido had never written to it."""
        values = LedgerValues(entry.declared_count or 1, entry.last_seen, entry.applied_as, entry.applied_on)
        written = normalise_name(entry.title), entry.declared_count or 0
        if not (own := self._rows.get((*written, entry.last_seen)) or self._rows.get((*written, None))):
            return values
        earlier = _read(own.replaced)
        if (entry.applied_as or "open") == own.status:
            return earlier
        return replace(values, count=earlier.count, last_seen=earlier.last_seen)  # a person has set the status since


def values_to_json(values: LedgerValues) -> dict[str, int | str | None]:
    return {name: value.isoformat() if isinstance(value, date) else value for name, value in vars(values).items()}


def _read(stored: dict[str, int | str | None] | None) -> LedgerValues:
    return msgspec.convert(stored or {}, LedgerValues)
