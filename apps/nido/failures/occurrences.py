"""Judging what was imported: which turns, tool failures and entries are occurrences, and under which grouping key."""

import hashlib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from django.db import transaction

from nido.failures.models import Candidate, Grouping, Occurrence
from nido.failures.preventable import is_preventable
from nido.failures.words.judge import assess
from nido.failures.words.likeness import gist
from nido.failures.words.rules import rule_from_correction, rule_from_log
from nido.formats.logs.entry import EntryKind
from nido.ingest.models import Entry, ToolFailure, Turn
from nido.repos.models import Repository

JUDGE = "cues-1"  # a new name makes every stored row be judged again
GROUPING_METHOD = "wording-1"

_BATCH = 200
_CLAIMED_CONFIDENCE = {"high": 1.0, "medium": 0.8, "low": 0.5}
_NO_FIX_TO_TRUST = ("abandoned", "pending-verify", "wont_fix")

Row = TypeVar("Row", Turn, ToolFailure, Entry)


@dataclass(frozen=True)
class Finding:
    confidence: float
    is_sure: bool = True
    rule: str = ""
    key: str = ""  # empty: it joins no pattern
    wordings: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)


def find_occurrences(repository: Repository, keep_alive: Callable[[], None]) -> None:
    _judge_all(repository, Entry, _judge_entry, keep_alive)
    _judge_all(repository, Turn, _judge_turn, keep_alive)
    _judge_all(repository, ToolFailure, _judge_failure, keep_alive)


def plain_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _judge_turn(turn: Turn) -> Finding | None:
    if turn.withdrawn:
        return None
    found = assess(turn.text, turn.reply, kind=turn.kind, after_action=bool(turn.actions or turn.agent_said))
    if not found.is_correction:
        return Finding(found.score, is_sure=False) if found.is_candidate else None
    rule = rule_from_correction(turn.text, turn.reply)
    if not rule and not found.names_behaviour:
        return Finding(found.score)
    wording = rule or turn.text
    meaning = gist(wording)
    key = _digest("said", meaning.key) if meaning.terms else _digest("said", plain_name(rule) or str(turn.identity))
    return Finding(found.score, rule=rule, key=key, wordings=[wording])


def _judge_failure(failure: ToolFailure) -> Finding | None:
    if failure.blocked or not is_preventable(failure.signature):
        return None
    return Finding(confidence=0.5, key=_digest("failed", failure.signature))


def _judge_entry(entry: Entry) -> Finding | None:
    if entry.kind == EntryKind.FEATURE:
        return None
    if entry.kind == EntryKind.LEDGER:
        rule = entry.rule or rule_from_log(entry.title)
        names = {"ledger": plain_name(entry.title)}
    else:
        rule = entry.rule or _rule_in_sections(entry)
        names = {"key": plain_name(entry.pattern_key)} if entry.pattern_key else {}
    wordings = [text[:500] for text in dict.fromkeys([entry.title, entry.summary, rule]) if text]
    confidence = _CLAIMED_CONFIDENCE.get(entry.confidence, 0.8)
    return Finding(confidence, rule=rule, key=f"entry:{entry.pk}", wordings=wordings, names=names)


def _rule_in_sections(entry: Entry) -> str:
    if entry.status in _NO_FIX_TO_TRUST:
        return ""
    # A learning's summary is often the lesson itself; an error's is only what went wrong.
    return rule_from_log(entry.fix) or (rule_from_log(entry.summary) if entry.kind == EntryKind.LEARNING else "")


def _digest(kind: str, text: str) -> str:
    return f"{kind}:{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _judge_all(
    repository: Repository, model: type[Row], judge: Callable[[Row], Finding | None], keep_alive: Callable[[], None]
) -> None:
    rows = model.objects.filter(repository=repository)
    waiting = list(rows.exclude(judged_by=JUDGE).order_by("pk").values_list("pk", flat=True))
    for start in range(0, len(waiting), _BATCH):
        keep_alive()
        batch = rows.filter(pk__in=waiting[start : start + _BATCH])
        # Marked before it is read, and judged outside the lock: an import that changes a row meanwhile clears the
        # mark, so the row stays due.
        batch.update(judged_by="judging")
        findings = [(row, judge(row)) for row in batch]
        with transaction.atomic():
            repository.lock()
            _record(repository, model, findings)
            batch.filter(judged_by="judging").update(judged_by=JUDGE)


def _record(repository: Repository, model: type[Row], findings: list[tuple[Row, Finding | None]]) -> None:
    link, kind = _LINKS[model]
    sure = [(row, finding) for row, finding in findings if finding and finding.is_sure]
    dropped = {row.pk for row, _ in findings} - {row.pk for row, _ in sure}
    Occurrence.objects.filter(**{f"{link}__in": dropped}).delete()
    if model is Turn:
        Candidate.objects.filter(turn__in=[row.pk for row, _ in findings]).delete()
        doubted = [(row, finding) for row, finding in findings if finding and not finding.is_sure]
        Candidate.objects.bulk_create(Candidate(turn_id=row.pk, score=finding.confidence) for row, finding in doubted)

    groupings = _groupings(repository, [finding for _, finding in sure if finding.key])
    occurrences = [
        Occurrence(
            repository=repository,
            kind=kind,
            time=row.began(repository) if isinstance(row, Entry) else row.time,
            rule=finding.rule,
            confidence=finding.confidence,
            grouping_id=groupings.get(finding.key),
            **{link: row},
        )
        for row, finding in sure
    ]
    changing = ["time", "rule", "confidence", "grouping"]
    Occurrence.objects.bulk_create(occurrences, update_conflicts=True, unique_fields=[link], update_fields=changing)


def _groupings(repository: Repository, findings: list[Finding]) -> dict[str, int]:
    rows = {
        f.key: Grouping(repository=repository, method=GROUPING_METHOD, key=f.key, wordings=f.wordings, names=f.names)
        for f in findings
    }
    unique, changing = ["repository", "method", "key"], ["wordings", "names"]
    saved = Grouping.objects.bulk_create(
        rows.values(), update_conflicts=True, unique_fields=unique, update_fields=changing
    )
    return {grouping.key: grouping.pk for grouping in saved}


_LINKS = {
    Turn: ("turn", Occurrence.Kind.CORRECTION),
    ToolFailure: ("failure", Occurrence.Kind.TOOL_FAILURE),
    Entry: ("entry", Occurrence.Kind.ENTRY),
}
