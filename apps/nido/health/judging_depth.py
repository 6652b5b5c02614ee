"""How closely each conversation has been judged. Silence means little in one that nobody read as closely."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from django.db.models import Count, Max, QuerySet

from nido.failures.judging.findings import A_PERSON, LOCAL_JUDGE
from nido.failures.models import Answer, Candidate
from nido.ingest.models import Conversation, Turn
from nido.repos.models import Repository


class Scrutiny(IntEnum):
    LOCAL = 1
    NO_DOUBTS_LEFT = 2  # every candidate has been answered
    EVERY_TURN = 3  # by a model


@dataclass(frozen=True, slots=True)
class Looked:
    conversation_id: int
    started: datetime
    scrutiny: Scrutiny
    branch: str


def scrutiny_behind(judge: str) -> Scrutiny:
    """What it took to find an occurrence. Tool failures and entries have no judge."""
    return {"": Scrutiny.LOCAL, LOCAL_JUDGE: Scrutiny.LOCAL, A_PERSON: Scrutiny.NO_DOUBTS_LEFT}.get(
        judge, Scrutiny.EVERY_TURN
    )


def human_turns(repository: Repository) -> QuerySet[Turn]:
    return Turn.objects.filter(repository=repository, withdrawn=False)


def conversations_of(repository: Repository) -> list[Looked]:
    """Those in which a person spoke and that have been judged, oldest first."""
    turns = human_turns(repository).exclude(judged_by__in=["", "judging"])
    answers = Answer.objects.filter(turn__repository=repository, turn__withdrawn=False, stands=True, by__in=Answer.By)
    answered = dict(answers.values_list("turn__conversation").annotate(Count("turn", distinct=True)))
    doubted = set(Candidate.objects.filter(turn__repository=repository).values_list("turn__conversation", flat=True))
    doubted.update(turns.filter(expired=True).values_list("conversation", flat=True).distinct())  # its doubts are gone
    started = dict(Conversation.objects.filter(repository=repository).values_list("pk", "started"))
    looked = []
    for pk, count, branch in turns.values_list("conversation").annotate(Count("pk"), Max("branch")):
        less = Scrutiny.LOCAL if pk in doubted else Scrutiny.NO_DOUBTS_LEFT
        looked.append(Looked(pk, started[pk], Scrutiny.EVERY_TURN if answered.get(pk, 0) >= count else less, branch))
    return sorted(looked, key=lambda conversation: conversation.started)
