"""The rows and columns of `nido export`. Scripts depend on these names: add, and never rename or remove."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from nido.exports.audit_log import audit_log
from nido.failures.models import Candidate, Occurrence, Pattern
from nido.health.figures import get_figures
from nido.health.outcomes import current_result
from nido.ingest.models import Entry, Turn
from nido.proposals.drafting.guards.backtest import backtest_proposal
from nido.proposals.models import Proposal
from nido.proposals.queue import queue
from nido.register.models import Guardrail
from nido.repos.models import Repository
from nido.writeback.models import Delivery

Columns = dict[str, Callable[[Any], object]]


@dataclass(frozen=True)
class Export:
    items: Callable[[Repository], Iterable[Any]]
    columns: Columns


def _fields(*names: str, **paths: str) -> Columns:
    return {name: attrgetter(path) for name, path in ({name: name for name in names} | paths).items()}


def _turns(repository: Repository) -> Iterable[Turn]:
    turns = Turn.objects.filter(repository=repository, withdrawn=False).select_related("source", "conversation")
    return turns.defer("source__bookmark", "source__warnings").order_by("time", "line", "identity")


def _entries(repository: Repository) -> Iterable[Entry]:
    return Entry.objects.filter(repository=repository).select_related("source").order_by("source__path", "line", "pk")


def _occurrences(repository: Repository) -> Iterable[Occurrence]:
    return Occurrence.objects.filter(repository=repository).with_evidence().order_by("time", "pk")


def _candidates(repository: Repository) -> Iterable[Candidate]:
    candidates = Candidate.objects.filter(turn__repository=repository).select_related("turn__source")
    return candidates.defer("vector", "turn__source__bookmark").order_by("-score", "turn__identity")


def _patterns(repository: Repository) -> Iterable[Pattern]:
    get_figures(repository)
    return (
        Pattern.objects.filter(repository=repository)
        .prefetch_related("outcomes")
        .exclude(first_seen=None)
        .order_by("-recurrence", "-last_seen", "title")
    )


def _proposals(repository: Repository) -> Iterable[Proposal]:
    decided = Proposal.objects.filter(repository=repository).exclude(state=Proposal.State.PENDING)
    return [*queue(repository), *decided.select_related("pattern").order_by("pk")]


def _guardrails(repository: Repository) -> Iterable[Guardrail]:
    return Guardrail.objects.filter(repository=repository, in_force=True).select_related("approval__proposal")


def _remedy(proposal: Proposal) -> str:
    """Once decided, the remedy is the one that was shown, whatever the verdict has become since."""
    revision = proposal.revisions.order_by("pk").last() if proposal.state != Proposal.State.PENDING else None
    return revision.remedy if revision else proposal.remedy.value


def _commit(proposal: Proposal) -> str | None:
    if proposal.state == Proposal.State.PENDING:
        return None
    if proposal.state == Proposal.State.FIXED and proposal.fix:
        return proposal.fix.commit
    landed = [Delivery.State.COMMITTED, Delivery.State.DELIVERED]
    return (
        Delivery.objects.filter(decision__proposal=proposal, state__in=landed).values_list("commit", flat=True).last()
    )


def _backtest(proposal: Proposal) -> dict[str, int] | None:
    if not (tried := backtest_proposal(proposal)):
        return None
    counts = {name: len(getattr(tried, name)) for name in ("caught", "missed", "blocked_other", "untestable")}
    return counts | {"calls": tried.calls}


_ENTRY = ["entry_id", "kind", "title", "status", "pattern_key", "declared_count", "logged", "first_seen", "last_seen"]
_PATTERN = ["id", "key", "title", "recurrence", "evidenced", "declared", "times_asked", "verdict", "reason", "status"]

EXPORTS = {
    "turns": Export(
        _turns,
        _fields("id", agent="source.format", conversation="conversation.key")
        | _fields("time", "kind", "text", path="source.path", line="line"),
    ),
    "entries": Export(
        _entries,
        _fields(*_ENTRY, path="source.path", line="line")
        | {
            "proof": lambda entry: entry.proof and entry.proof.grade,
            "proof_reason": lambda entry: entry.proof and entry.proof.reason,
        },
    ),
    "occurrences": Export(
        _occurrences,
        _fields("id", "kind", "time", "text", "rule", "judge", path="evidence.source.path", line="evidence.line")
        | {
            "record_id": attrgetter("evidence.record_id"),
            "conversation": lambda o: o.evidence.conversation and o.evidence.conversation.key,
            "pattern": attrgetter("pattern_id"),
        },
    ),
    "candidates": Export(_candidates, _fields("score", path="turn.source.path", line="turn.line", text="turn.text")),
    "patterns": Export(
        _patterns,
        _fields(*_PATTERN, "first_seen", "last_seen", "promotion_due") | {"outcome": current_result},
    ),
    "audit": Export(audit_log, _fields("time", "actor", "action", "detail")),
    "guardrails": Export(
        _guardrails,
        _fields("path", "line", "text", "origin", "kind", "always_loaded", "commit")
        | {
            "flag": lambda row: "" if row.acknowledged_by_id else row.flag,
            "reviewer": lambda row: row.approval and row.approval.reviewer_name,
            "pattern": lambda row: row.approval and row.approval.proposal.pattern_id,
        },
    ),
    "proposals": Export(
        _proposals,
        _fields("id", "state", "destination")
        | {
            "text": lambda proposal: proposal.rule or proposal.text,
            "pattern": attrgetter("pattern_id"),
            "remedy": _remedy,
            "url": Proposal.get_absolute_url,
            "commit": _commit,
            "backtest": _backtest,
        },
    ),
}
