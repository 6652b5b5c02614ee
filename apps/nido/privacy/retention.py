"""Letting old turns and tool calls that are no evidence lose their text. Their rows stay, as blank tombstones."""

from datetime import datetime
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from nido.failures.erasing import drop_from_batches
from nido.failures.models import Answer, Candidate, Occurrence
from nido.formats.transcripts.excerpt import TurnKind
from nido.formats.transcripts.reader import Bookmark
from nido.formats.transcripts.recorder import ReaderState
from nido.ingest.bulk import in_chunks
from nido.ingest.models import Source, ToolCall, ToolFailure, Turn
from nido.ingest.transcripts import bookmark_of
from nido.repos.models import Repository

EXPIRY = "expiry"  # the `by` of the answer that closes an expired turn; neither a model's nor a person's

_CONVERSATIONS = 20  # for one transaction
_BLANK_TURN: dict[str, Any] = {"actions": []} | dict.fromkeys(
    ["text", "agent_said", "reply", "thinking", "skill", "branch"], ""
)


def expire_turns(repository: Repository, older_than: datetime) -> int:
    """Returns how many turns expired. What the analysis has yet to see waits for the next call."""
    old = {"repository": repository, "time__lt": older_than}
    turns = Turn.objects.filter(**old, expired=False, occurrence=None)
    failures = ToolFailure.objects.filter(**old, occurrence=None).exclude(message="")
    calls = ToolCall.objects.filter(**old).exclude(arguments={})
    due = {pk for rows in (turns, failures, calls) for pk in rows.values_list("conversation", flat=True).distinct()}
    expired = 0
    for conversations in in_chunks(due, _CONVERSATIONS):
        with transaction.atomic():
            repository.lock()
            # Until then it is not known which of a conversation's records are evidence.
            for model in (Turn, ToolFailure):
                waiting = model.objects.filter(conversation__in=conversations).awaiting_judgement()
                conversations = list(set(conversations) - set(waiting.values_list("conversation", flat=True)))
            here = Q(conversation__in=conversations)
            count = _expire(repository, turns.filter(here))
            expired += count
            count += failures.filter(here).update(message="", signature="", target="")
            count += calls.filter(here).exclude(pk__in=_calls_in_evidence(here)).update(arguments={}, branch="")
            if count:
                _blank_bookmarks(Source.objects.filter(here))
                repository.evidence_changed()  # backtests keep the calls in memory until then
    return expired


def _expire(repository: Repository, turns: QuerySet[Turn]) -> int:
    # Undoing a person's "no" would make such a turn evidence again.
    overruled = Answer.objects.filter(turn=OuterRef("pk"), stands=True, is_correction=True)
    ids = set(turns.filter(~Exists(overruled) | Q(withdrawn=True)).values_list("pk", flat=True))
    for piece in in_chunks(ids):
        Turn.objects.filter(pk__in=piece).update(expired=True, **_BLANK_TURN)
        Candidate.objects.filter(turn__in=piece).delete()
        Answer.objects.filter(turn__in=piece).update(rule="", behaviour="")
        # A turn with a standing answer is put to no judge and no model.
        closing = (Answer(turn_id=pk, by=EXPIRY, judge=EXPIRY, is_correction=False) for pk in piece)
        Answer.objects.bulk_create(closing, ignore_conflicts=True)
    if ids:
        drop_from_batches(repository, ids)
    return len(ids)


def _calls_in_evidence(here: Q) -> QuerySet[ToolCall]:
    """A guard is tried on the whole of the agent's turn that led to a correction or a failure."""
    prompts = Turn.objects.filter(
        conversation=OuterRef("conversation"), withdrawn=False, kind__in=[TurnKind.PROMPT, TurnKind.COMMAND]
    )
    ended = prompts.filter(time__gt=OuterRef("time")).order_by("time").values("time")[:1]
    calls = ToolCall.objects.filter(here).annotate(turn_ended=ended)
    in_its_turn = Q()
    for link, model in (("turn", Turn), ("failure", ToolFailure)):
        evidence = model.objects.filter(
            Exists(Occurrence.objects.filter(**{link: OuterRef("pk")})),
            conversation=OuterRef("conversation"),
            time__gte=OuterRef("time"),
        )
        in_its_turn |= Q(Exists(evidence.filter(time__lte=OuterRef("turn_ended"))))
        in_its_turn |= Q(Exists(evidence), turn_ended=None)
    return calls.filter(in_its_turn)


def _blank_bookmarks(sources: QuerySet[Source]) -> None:
    """A bookmark remembers a file's last turns. Without them, a file that grows is read from its start."""
    for source in sources.only("bookmark"):
        if bookmark := bookmark_of(source):
            blank = Bookmark(memory=ReaderState(cwd=bookmark.memory.cwd))
            Source.objects.filter(pk=source.pk).update(bookmark=msgspec.msgpack.encode(blank))
