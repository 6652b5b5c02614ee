"""Deciding which conversation a stretch of transcript belongs to."""

from collections.abc import Iterable
from datetime import datetime

from nido.ingest.models import Conversation, Mention, Session, Source, ToolCall, ToolFailure, Turn
from nido.repos.models import Repository


def conversation_for(repository: Repository, sessions: list[str], shared: Iterable[int], started: datetime) -> int:
    """The one conversation with any of these session ids, and those that share a record with this stretch.

    A fork can be the first sign that two known conversations are one; they are then merged.
    """
    known = dict(Session.objects.filter(repository=repository, key__in=sessions).values_list("key", "conversation"))
    ids = sorted({*known.values(), *shared})
    if not ids:
        kept = Conversation.objects.create(repository=repository, key=min(sessions), started=started)
    else:
        kept, *others = found = list(Conversation.objects.filter(pk__in=ids).order_by("pk"))
        key, started = min(*sessions, *(c.key for c in found)), min(started, *(c.started for c in found))
        for other in others:
            _absorb(kept, other)
        if (key, started) != (kept.key, kept.started):
            Conversation.objects.filter(pk=kept.pk).update(key=key, started=started)
    new = [Session(repository=repository, conversation=kept, key=key) for key in sessions if key not in known]
    Session.objects.bulk_create(new)
    return kept.pk


def _absorb(kept: Conversation, other: Conversation) -> None:
    for model in (Session, Source, Turn, ToolCall, ToolFailure):
        model.objects.filter(conversation=other).update(conversation=kept)
    mentions = Mention.objects.filter(conversation=other)
    moved = [Mention(conversation=kept, **row) for row in mentions.values("entry_id", "time", "among_others")]
    Mention.objects.bulk_create(moved, ignore_conflicts=True)
    mentions.delete()
    other.delete()
