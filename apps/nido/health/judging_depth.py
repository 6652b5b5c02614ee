"""Tell how thoroughly each conversation was judged, so that outcomes compare only conversations judged alike."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from django.db.models import Count, Max

from nido.failures.models import Answer, Candidate
from nido.ingest.evidence import EvidenceQuerySet
from nido.ingest.models import Conversation, Turn
from nido.repos.models import Repository


class Depth(IntEnum):
    LOCAL = 1
    CANDIDATES_ANSWERED = 2
    EVERY_TURN = 3  # by a model


@dataclass(frozen=True, slots=True, eq=False)
class JudgedConversation:
    conversation_id: int
    started: datetime
    depth: Depth
    branch: str


def human_turns(repository: Repository) -> EvidenceQuerySet[Turn]:
    return Turn.objects.filter(repository=repository, withdrawn=False)


def judged_conversations(repository: Repository) -> list[JudgedConversation]:
    """Return the conversations in which a person spoke and that have been judged, oldest first."""
    turns = human_turns(repository).judged()
    answers = Answer.objects.filter(turn__repository=repository, turn__withdrawn=False, stands=True, by__in=Answer.By)
    answered = dict(answers.values_list("turn__conversation").annotate(Count("turn", distinct=True)))
    has_candidates = set(
        Candidate.objects.filter(turn__repository=repository).values_list("turn__conversation", flat=True)
    )
    has_candidates.update(
        turns.filter(expired=True).values_list("conversation", flat=True).distinct()
    )  # expiry deletes candidates
    started = dict(Conversation.objects.filter(repository=repository).values_list("pk", "started"))
    judged = []
    for pk, count, branch in turns.values_list("conversation").annotate(Count("pk"), Max("branch")):
        depth = Depth.LOCAL if pk in has_candidates else Depth.CANDIDATES_ANSWERED
        judged.append(
            JudgedConversation(pk, started[pk], Depth.EVERY_TURN if answered.get(pk, 0) >= count else depth, branch)
        )
    return sorted(judged, key=lambda conversation: conversation.started)
