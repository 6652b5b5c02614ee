"""Deciding which conversation each stretch of transcript belongs to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

from nido.ingest.bulk import fetch_in, insert_new
from nido.ingest.models import Conversation, Entry, Mention, Session, Source, ToolCall, ToolFailure, Turn
from nido.repos.models import Repository


@dataclass(frozen=True)
class Stretch:
    started: datetime
    sessions: list[str]
    identities: list[int]  # of its turns and failures
    overlaps: set[int]  # the stored conversations that already hold one of those


def conversations_for(repository: Repository, stretches: Sequence[Stretch]) -> list[int]:
    """Stretches that share a session id or a record, with each other or with what is stored, get one conversation.

    A fork can be the first sign that two stored conversations are one; they are then merged.
    """
    named = {key for stretch in stretches for key in stretch.sessions}
    sessions = Session.objects.filter(repository=repository).values_list("key", "conversation")
    conversation_of = dict(fetch_in(sessions, "key", named))
    stored_ids = [
        s.overlaps | {conversation_of[key] for key in s.sessions if key in conversation_of} for s in stretches
    ]
    stored = Conversation.objects.in_bulk({pk for ids in stored_ids for pk in ids})

    marks = [
        [*s.sessions, *s.identities, *(stored[pk] for pk in ids)] for s, ids in zip(stretches, stored_ids, strict=True)
    ]
    chosen: dict[int, Conversation] = {}
    new = []
    for group in _connected(marks):
        key = min(session for position in group for session in stretches[position].sessions)
        started = min(stretches[position].started for position in group)
        if known := [stored[pk] for pk in sorted({pk for position in group for pk in stored_ids[position]})]:
            conversation = _merged(known, key, started)
        else:
            new.append(conversation := Conversation(repository=repository, key=key, started=started))
        chosen.update(dict.fromkeys(group, conversation))
    Conversation.objects.bulk_create(new)
    rows = [(repository.pk, chosen[position].pk, key) for position, s in enumerate(stretches) for key in s.sessions]
    insert_new(Session, ["repository_id", "conversation_id", "key"], rows)
    return [chosen[position].pk for position in range(len(stretches))]


def _connected(marks: Sequence[Sequence[Hashable]]) -> list[list[int]]:
    """Positions, grouped by shared marks."""
    group_of = [[position] for position in range(len(marks))]
    first_holder: dict[Hashable, int] = {}
    for position, own in enumerate(marks):
        for mark in own:
            ours, theirs = group_of[position], group_of[first_holder.setdefault(mark, position)]
            if ours is not theirs:
                theirs += ours
                for member in ours:
                    group_of[member] = theirs
    return list({id(group): group for group in group_of}.values())


def _merged(known: list[Conversation], key: str, started: datetime) -> Conversation:
    kept, *others = known
    key, started = min(key, *(each.key for each in known)), min(started, *(each.started for each in known))
    if (key, started) != (kept.key, kept.started):
        Conversation.objects.filter(pk=kept.pk).update(key=key, started=started)
    if others or started != kept.started:  # whatever was counted by these conversations is due again
        for judged in (Turn, ToolFailure):
            judged.objects.filter(conversation__in=known).update(judged_by="")
        written = Mention.objects.filter(conversation__in=known).values("entry_id")
        Entry.objects.filter(repository=kept.repository_id, entry_id__in=written).update(judged_by="")
    for other in others:
        for model in (Session, Source, Turn, ToolCall, ToolFailure):
            model.objects.filter(conversation=other).update(conversation=kept)
        mentions = Mention.objects.filter(conversation=other)
        moved = [Mention(conversation=kept, **row) for row in mentions.values("entry_id", "time", "among_others")]
        Mention.objects.bulk_create(moved, ignore_conflicts=True)
        mentions.delete()
        other.delete()
    return kept
