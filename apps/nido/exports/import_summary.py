"""What a set of files holds. Importing them again gives the same figures."""

from dataclasses import dataclass

from django.db.models import Count

from nido.failures.models import Occurrence
from nido.ingest.models import Source
from nido.repos.models import Repository


@dataclass(frozen=True)
class Summary:
    files: int
    conversations: int
    entries: int
    corrections: int

    def in_words(self, *, analysed: bool) -> str:
        parts = [_counted(self.conversations, "conversation"), _counted(self.entries, "log entry", "log entries")]
        parts += [_counted(self.corrections, "correction")] if analysed else []
        return f"{_counted(self.files, 'file')}: {', '.join(parts)}."


def summarise(repository: Repository, sources: list[Source]) -> Summary:
    conversations = {source.conversation_id for source in sources if source.conversation_id}
    corrections = Occurrence.objects.corrections_in(repository)
    per_conversation = corrections.values_list("turn__conversation").annotate(Count("pk"))
    return Summary(
        files=len(sources),
        conversations=len(conversations),
        entries=len({entry for source in sources for entry in source.held_entries}),
        corrections=sum(count for conversation, count in per_conversation if conversation in conversations),
    )


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"
