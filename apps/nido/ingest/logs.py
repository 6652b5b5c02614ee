"""Storing a log's entries. An edited entry updates its record; a deleted one stays."""

from dataclasses import asdict
from datetime import date

from nido.formats.logs.entry import EntryKind, Log, LogEntry
from nido.ingest.matching import Likeness, match_entries
from nido.ingest.models import Entry, Source


def store_log(source: Source, log: Log) -> None:
    """Call inside a transaction that holds the repository's lock."""
    source.format = Source.Format.LOG if log.entries or not log.problems else Source.Format.UNKNOWN
    source.entry_count = len(log.entries)
    source.warnings = [asdict(problem) for problem in log.problems]
    source.save()

    stored = list(Entry.objects.filter(repository=source.repository).order_by("pk"))
    pairs = match_entries(
        [_likeness(entry, in_this_file=True) for entry in log.entries],
        [_likeness(entry, in_this_file=entry.source_id == source.pk) for entry in stored],
    )
    Entry.objects.bulk_create(
        Entry(repository=source.repository, source=source, **asdict(entry))
        for position, entry in enumerate(log.entries)
        if position not in pairs
    )
    for position, match in pairs.items():
        _update(stored[match], log.entries[position], source)


def _update(stored: Entry, read: LogEntry, source: Source) -> None:
    row, is_own = Entry.objects.filter(pk=stored.pk), stored.source_id == source.pk
    if read.text == stored.text:
        if is_own and read.line != stored.line:
            row.update(line=read.line)
    elif is_own or (read.text not in stored.earlier_texts and _maturity(read) > _maturity(stored)):
        earlier = [text for text in stored.earlier_texts if text != stored.text] + [stored.text]
        row.update(source=source, earlier_texts=earlier, judged_by="", **asdict(read))
    elif read.text not in stored.earlier_texts:
        row.update(earlier_texts=[*stored.earlier_texts, read.text])


def _maturity(entry: Entry | LogEntry) -> tuple[date, int, date, int, str]:
    """Of two copies in different files, the one that has come further wins, whichever was imported first."""
    seen, applied = entry.last_seen or date.min, entry.applied_on or date.min
    return seen, entry.declared_count or 0, applied, len(entry.text), entry.text


def _likeness(entry: Entry | LogEntry, *, in_this_file: bool) -> Likeness:
    is_ledger = entry.kind == EntryKind.LEDGER
    return Likeness(entry.entry_id, entry.heading, entry.title, entry.logged, is_ledger, entry.text, in_this_file)
