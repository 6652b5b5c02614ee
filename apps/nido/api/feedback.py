"""What `nido feedback` prints, the same through the API as beside the database."""

from datetime import datetime

from nido.failures.judging.model import batches
from nido.failures.models import Occurrence, Pattern
from nido.proposals.models import Proposal
from nido.repos.models import Repository

MAX_ANSWER = 1_000_000


def next_batch(repository: Repository, session: str | None, since: datetime | None) -> tuple[str, str]:
    """The prompt and a line of progress. Both are empty when no turn is left."""
    turns = batches.unjudged(repository, session, since)
    question = batches.next_question(repository, turns)
    return (
        (question.prompt, f"{len(question.batch.turns)} of {turns.count()} unjudged turns.") if question else ("", "")
    )


def submit(repository: Repository, text: str, judge: str) -> str:
    answer = batches.submit(repository, text, judge=judge)
    return f"Stored batch {answer.batch}. Corrections: {len(answer.corrections)}. Other turns: {len(answer.others)}."


def report(repository: Repository, session: str | None, since: datetime | None) -> str:
    found = Occurrence.objects.corrections_in(repository)
    found = found.filter(turn__conversation__session__key=session) if session else found
    found = found.filter(time__gte=since) if since else found
    patterns = Pattern.objects.filter(pk__in=found.values("grouping__pattern"), dismissed=False)
    lines = [f"Corrections: {found.count()}. Patterns: {patterns.count()}."]
    for pattern in patterns.order_by("-recurrence", "title"):
        proposal = pattern.proposals.filter(state=Proposal.State.PENDING).first()
        place = f"suggested for {proposal.destination}" if proposal else pattern.status
        lines.append(f"\n{pattern.title}\n  recurrence {pattern.recurrence}, {pattern.verdict}, {place}")
        quotes = found.filter(grouping__pattern=pattern).order_by("-time").values_list("turn__text", flat=True)[:3]
        lines += [f"  > {' '.join(text.split())[:120]}" for text in quotes]
    return "\n".join(lines)
