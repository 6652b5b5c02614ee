"""The `judge` task: a model says which turns are corrections, and which pattern each belongs to."""

from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from nido.failures.models import Answer
from nido.ingest.models import Turn
from nido.repos.models import Repository


def unjudged_turns(repository: Repository, session: str | None = None, since: datetime | None = None) -> QuerySet[Turn]:
    answered = Answer.objects.filter(turn=OuterRef("pk"), stands=True)
    turns = Turn.objects.filter(~Exists(answered), repository=repository, withdrawn=False)
    turns = turns.filter(conversation__session__key=session) if session else turns
    return turns.filter(time__gte=since) if since else turns
