"""Putting unjudged turns to a model in batches, and taking in its answers, which are evidence only."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet

from nido import datafiles
from nido.errors import Refusal
from nido.failures.judging.findings import behaviour_key
from nido.failures.judging.model.answers import SCHEMA, Malformed, Verdicts, check_against_batch, parse_answer
from nido.failures.judging.model.judge import unjudged_turns
from nido.failures.judging.occurrences import groupings_for
from nido.failures.models import Answer, Batch, Grouping, Link
from nido.ingest.models import Turn
from nido.repos.models import Repository

INSTRUCTIONS = datafiles.read_text(__file__, "instructions.md")
MAX_TEXT, MAX_CONTEXT, MAX_KNOWN = 800, 300, 150


@dataclass(frozen=True)
class Question:
    batch: Batch
    prompt: str


unjudged = unjudged_turns


def next_question(repository: Repository, among: QuerySet[Turn], size: int | None = None) -> Question | None:
    """The newest conversations first. Asked again before an answer has come, it gives the same batch."""
    turns = list(
        among.order_by("-conversation__started", "conversation", "time", "line")[: size or settings.JUDGE_BATCH]
    )
    if not turns:
        return None
    ids, known = [turn.pk for turn in turns], _known_patterns(repository)
    with transaction.atomic():
        repository.lock()
        waiting = Batch.objects.filter(repository=repository, answered_by="").order_by("-pk")[:20]
        batch = next((each for each in waiting if each.turns == ids), Batch(repository=repository, turns=ids))
        batch.known |= {name: grouping for name, (grouping, _) in known.items()}
        batch.save()
    # Each line is JSON, so no text in it can open a section or a turn of its own.
    sections = {
        "Known patterns": _lines({"pattern": name, "rule": rule} for name, (_, rule) in known.items()) or "None yet.",
        "Turns": _lines(map(_shown, turns)),
        "Schema of the answer": f"{json.dumps(SCHEMA)}\n\n`batch` is {batch.pk}.",
    }
    return Question(batch, INSTRUCTIONS + "".join(f"\n## {name}\n\n{body}\n" for name, body in sections.items()))


def submit(repository: Repository, text: str, *, judge: str) -> Verdicts:
    """Take a whole answer, or none of it. A refused one leaves its turns to be asked again."""
    try:
        answer = parse_answer(text)
        with transaction.atomic():
            repository.lock()
            batch = (
                Batch.objects.filter(repository=repository, pk=answer.batch).first()
                if 0 < answer.batch < 2**62
                else None
            )
            if batch is None:
                raise Malformed(f"{repository.name} has no batch {answer.batch}")
            check_against_batch(answer, batch.turns, batch.known)
            if batch.answered_by:
                raise Malformed(f"batch {batch.pk} has been answered already, and the first answer stands")
            _store(repository, batch, answer, judge)
    except Malformed as error:
        raise Refusal(f"The answer was refused, and nothing was stored: {error}.") from None
    return answer


def _store(repository: Repository, batch: Batch, answer: Verdicts, judge: str) -> None:
    common = {"by": Answer.By.MODEL, "judge": judge, "batch": batch}
    answers = [Answer(turn_id=turn, is_correction=False, **common) for turn in answer.others]
    answers += [
        Answer(turn_id=c.turn, is_correction=True, rule=c.rule, behaviour=c.pattern, **common)
        for c in answer.corrections
    ]
    Answer.objects.bulk_create(answers, ignore_conflicts=True)  # an overlapping batch may have come first

    keys = {c.pattern: behaviour_key(c.pattern, c.rule) for c in reversed(answer.corrections) if c.pattern}
    stored = groupings_for(repository, list(keys.values()))
    own = {name: stored[key.key] for name, key in keys.items()}
    grouping_of = own | batch.known
    pairs = [(own[name], batch.known[name]) for name in own if name in batch.known]
    pairs += [(grouping_of[merge.one], grouping_of[merge.other]) for merge in answer.merges]
    links = [Link.by_a_model(a, b) for a, b in pairs if a != b]
    Link.objects.bulk_create(links, ignore_conflicts=True)
    Grouping.objects.filter(pk__in={pk for pair in pairs for pk in pair}).update(settled=False)

    Turn.objects.filter(pk__in=batch.turns).update(judged_by="")
    Batch.objects.filter(pk=batch.pk).update(answered_by=judge)
    repository.evidence_changed()


def _known_patterns(repository: Repository) -> dict[str, tuple[int, str]]:
    """By name: a grouping that stands for the pattern, and its rule. The local judge's guesses would only mislead."""
    trusted = Q(key__startswith="model:") | Q(kind=Grouping.Kind.ENTRY) | Q(pattern__pinned=True)
    groupings = Grouping.objects.filter(trusted, repository=repository, pattern__first_seen__isnull=False)
    ranked = groupings.order_by("-pattern__recurrence", "-pattern__last_seen", "pattern", "pk")
    best: dict[int, Grouping] = {}
    for grouping in ranked.select_related("pattern").defer("vector", "terms").iterator():
        if grouping.pattern_id and (grouping.pattern_id in best or len(best) < MAX_KNOWN):
            if not _behaviour(best.setdefault(grouping.pattern_id, grouping)) and _behaviour(grouping):
                best[grouping.pattern_id] = grouping
        else:
            break
    return dict(map(_as_known, best.values()))


def _behaviour(grouping: Grouping) -> str:
    return grouping.key.removeprefix("model:") if grouping.key.startswith("model:") else ""


def _as_known(grouping: Grouping) -> tuple[str, tuple[int, str]]:
    """A model's own pattern keeps its first rule, so that it cannot drift wider from batch to batch."""
    if name := _behaviour(grouping):
        return name, (grouping.pk, grouping.wordings[0])
    assert grouping.pattern
    words = re.findall(r"[a-z0-9]{1,10}", grouping.pattern.key.lower())[:4]
    return "-".join([*words, f"p{grouping.pattern_id}"]), (grouping.pk, grouping.pattern.title)


def _shown(turn: Turn) -> dict[str, object]:
    shown = {
        "id": turn.pk,
        "conversation": turn.conversation_id,
        "agent_did": [f"{tool} {target}"[:120] for tool, target in turn.actions],
        "agent_said": turn.agent_said[:MAX_CONTEXT],
        "how": {"refusal": "refusing that tool call", "queued": "while the agent worked"}.get(turn.kind),
        "person": turn.text[:MAX_TEXT],
        "agent_replied": (turn.reply or turn.thinking)[:MAX_CONTEXT],
    }
    return {name: value for name, value in shown.items() if value}


def _lines(rows: Iterable[object]) -> str:
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
