"""Counting what a set of imported files contains. Importing them again gives the same figures."""

from dataclasses import dataclass

from django.db.models import Count

from nido.failures.models import Occurrence
from nido.ingest.models import Source
from nido.repos.models import Repository


@dataclass(frozen=True)
class ImportSummary:
    files: int
    conversations: int
    entries: int
    corrections: int

    def describe(self, *, analysed: bool) -> str:
        parts = [
            _format_count(self.conversations, "conversation"),
            _format_count(self.entries, "log entry", "log entries"),
        ]
        parts += [_format_count(self.corrections, "correction")] if analysed else []
        return f"{_format_count(self.files, 'file')}: {', '.join(parts)}."


def summarise_import(repository: Repository, sources: list[Source]) -> ImportSummary:
    conversations = {source.conversation_id for source in sources if source.conversation_id}
    corrections = Occurrence.objects.corrections_in(repository)
    per_conversation = corrections.values_list("turn__conversation").annotate(Count("pk"))
    return ImportSummary(
        files=len(sources),
        conversations=len(conversations),
        entries=len({entry for source in sources for entry in source.held_entries}),
        corrections=sum(count for conversation, count in per_conversation if conversation in conversations),
    )


def _format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or f'{singular}s'}"
