"""The actions of `nido feedback` that the command and the API share."""

from datetime import datetime

from django.conf import settings

from nido.failures.judging.model.batches import open_batch, submit_answer
from nido.failures.models import Occurrence, Pattern
from nido.llm.task import Scope
from nido.pipeline.model_tasks import DEFAULT_TASK, TASKS, find_task
from nido.proposals.models import Proposal
from nido.repos.models import Repository

MAX_ANSWER_LENGTH = 1_000_000


def next_batch(
    repository: Repository, session: str | None, since: datetime | None, task_name: str = DEFAULT_TASK
) -> tuple[str, str]:
    """Return the task's next prompt and a line of progress. Both are empty when nothing is left to ask."""
    task, scope = find_task(task_name), Scope(repository, session, since)
    question = next(task.find_questions(scope, settings.JUDGE_BATCH), None)
    if question is None:
        return "", ""
    prompt = task.build_prompt(question, open_batch(repository, task, question).pk)
    return prompt, f"{question.size} of {task.estimate(scope).items} unjudged {task.item_name}."


def submit(repository: Repository, text: str, judge: str) -> str:
    """Store the answer to a batch of any task, and return a summary."""
    batch, summary = submit_answer(repository, TASKS, text, judge)
    return f"Stored batch {batch.pk}. {summary}"


def report(repository: Repository, session: str | None, since: datetime | None) -> str:
    """Return a text that lists the corrections by pattern."""
    corrections = Occurrence.objects.corrections_in(repository)
    corrections = corrections.filter(turn__conversation__session__key=session) if session else corrections
    corrections = corrections.filter(time__gte=since) if since else corrections
    patterns = Pattern.objects.filter(pk__in=corrections.values("grouping__pattern"), dismissed=False)
    lines = [f"Corrections: {corrections.count()}. Patterns: {patterns.count()}."]
    for pattern in patterns.order_by("-recurrence", "title"):
        proposal = pattern.proposals.filter(state=Proposal.State.PENDING).first()
        status = f"suggested for {proposal.destination}" if proposal else pattern.status
        lines.append(f"\n{pattern.title}\n  recurrence {pattern.recurrence}, {pattern.verdict}, {status}")
        quotes = (
            corrections.filter(grouping__pattern=pattern).order_by("-time").values_list("turn__text", flat=True)[:3]
        )
        lines += [f"  > {' '.join(text.split())[:120]}" for text in quotes]
    return "\n".join(lines)
