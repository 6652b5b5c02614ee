"""Each fix's outcome: held, regressed or too early."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models.functions import Coalesce

from nido.failures.counting.exemptions import branches_lacking
from nido.failures.models import Fix, Occurrence, Pattern
from nido.failures.outcome import quiet_conversations_needed
from nido.guards.firings import fired
from nido.health.judging_depth import Looked, Scrutiny, conversations_of, scrutiny_behind
from nido.health.models import Outcome
from nido.ingest.models import ToolFailure
from nido.repos.models import Repository


@dataclass(frozen=True)
class Firing:
    guard: str
    time: datetime
    source_id: int
    line: int
    target: str


@dataclass(frozen=True)
class _Seen:
    occurrence_id: int
    conversation_id: int
    judge: str


def firings_in(repository: Repository) -> list[Firing]:
    blocked = ToolFailure.objects.filter(repository=repository, blocked=True, message__contains="Nido guard")
    rows = blocked.order_by("time").values_list("message", "time", "source", "line", "target")
    return [Firing(guard, *row[1:]) for row in rows if (guard := fired(row[0]))]


def outcomes_of(repository: Repository, patterns: Sequence[Pattern], firings: Sequence[Firing]) -> list[Outcome]:
    if not (tried := [pattern for pattern in patterns if pattern.trials]):
        return []
    looked = conversations_of(repository)
    pools = {level: [each for each in looked if each.scrutiny >= level] for level in Scrutiny}
    fixes = Fix.objects.filter(pattern__repository=repository).in_bulk()
    seen: dict[int, list[_Seen]] = defaultdict(list)
    evidence = Occurrence.objects.filter(repository=repository, denied=False, entry=None)
    evidence = evidence.exclude(grouping__pattern__trials=[]).exclude(grouping__pattern=None)
    conversation = Coalesce("turn__conversation", "failure__conversation")
    for pattern_id, *facts in evidence.values_list("grouping__pattern", "pk", conversation, "judge"):
        seen[pattern_id].append(_Seen(*facts))
    started, has_branches = {each.conversation_id: each.started for each in looked}, any(e.branch for e in looked)
    outcomes = []
    for pattern in tried:
        for outcome in _blank_outcomes(pattern):
            fix, own = fixes.get(outcome.fix_id or 0), [s for s in seen[pattern.pk] if s.conversation_id in started]
            earlier = [s for s in own if started[s.conversation_id] <= outcome.applied]
            pool = pools[max((scrutiny_behind(s.judge) for s in earlier), default=Scrutiny.LOCAL)]
            lacking = branches_lacking(repository, fix.commit) if fix and has_branches else set()
            # They stay out when their branch is merged or deleted, or they would pass for quiet ones.
            excused = {s.conversation_id for s in own if fix and s.occurrence_id in fix.excused}
            occurred_in = {s.conversation_id for s in own if not fix or s.occurrence_id not in fix.excused}
            _count(outcome, pool, occurred_in, lacking, excused - occurred_in)
            if fix:
                outcome.remedy, until = fix.remedy, outcome.ended or datetime.max.replace(tzinfo=fix.time.tzinfo)
                outcome.fired = (
                    sum(f.guard == fix.guard and fix.time < f.time < until for f in firings) if fix.guard else None
                )
            outcomes.append(outcome)
    return outcomes


def _blank_outcomes(pattern: Pattern) -> list[Outcome]:
    trials: list[list[Any]] = [
        [fix_id, *(time and datetime.fromisoformat(time) for time in times)] for fix_id, *times in pattern.trials
    ]
    outcomes = []
    for position, (fix_id, applied, ended, regressed) in enumerate(trials):
        # What happens once a later fix is live is that one's doing.
        successor = next((later[1] for later in trials[position + 1 :]), None)
        ended = min(filter(None, [ended, successor]), default=None)
        facts = {
            "applied": applied,
            "ended": ended,
            "regressed": None if ended and regressed and regressed > ended else regressed,
        }
        outcomes.append(Outcome(repository_id=pattern.repository_id, pattern=pattern, fix_id=fix_id, **facts))
    return outcomes


def _count(outcome: Outcome, pool: list[Looked], occurred_in: set[int], lacking: set[str], excused: set[int]) -> None:
    split = bisect_right(pool, outcome.applied, key=lambda each: each.started)
    end = bisect_right(pool, outcome.ended, key=lambda each: each.started) if outcome.ended else len(pool)
    since = [each for each in pool[split:end] if each.branch not in lacking and each.conversation_id not in excused]
    outcome.before, outcome.since = split, len(since)
    outcome.occurred_before = sum(each.conversation_id in occurred_in for each in pool[:split])
    outcome.occurred_since = sum(each.conversation_id in occurred_in for each in since)
    if needed := quiet_conversations_needed(outcome.occurred_before, outcome.before):
        outcome.needs = max(needed - len(since), 0)
        reached = None if outcome.needs else since[needed - 1].started
        is_quiet = not any(each.conversation_id in occurred_in for each in since[:needed])
        outcome.held = (
            reached if reached and is_quiet and not (outcome.regressed and outcome.regressed < reached) else None
        )
