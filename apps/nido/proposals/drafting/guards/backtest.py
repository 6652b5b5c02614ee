"""What a guard would have done to the conversations that are stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from nido.errors import Refusal
from nido.failures.models import Occurrence
from nido.formats.transcripts.arguments import MAX_COMMAND, short_arguments, target_of
from nido.guards import script
from nido.guards.examples import completed
from nido.guards.replay import Replay
from nido.guards.wording import Guard
from nido.proposals.drafting.guards.history import Moment, history
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy
from nido.repos.models import Repository

# A guard is in the way if it stops more than a handful of other calls, and many for the calls tried or for its catches.
_HANDFUL, _TOLERATED_SHARE, _TOLERATED_A_CATCH = 5, 0.02, 10


@dataclass(frozen=True)
class Hit:
    call_id: int | None  # None at the end of a turn
    source_id: int
    line: int
    time: datetime
    tool: str
    text: str
    why: str
    failed: bool  # the call failed anyway

    @property
    def only_hidden(self) -> bool:
        """Every check had run since the last edit, but with its status hidden."""
        return script.HIDDEN in self.why and script.UNRUN not in self.why and f"` {script.FAILED}." not in self.why


@dataclass(frozen=True)
class Catch:
    occurrence: Occurrence
    hit: Hit


@dataclass
class Backtest:
    caught: list[Catch] = field(default_factory=list)
    missed: list[Occurrence] = field(default_factory=list)
    untestable: list[Occurrence] = field(default_factory=list)
    blocked_other: list[Hit] = field(default_factory=list)
    calls: int = 0  # that it was tried on, outside the turns that the evidence is about

    @property
    def hidden_only(self) -> int:
        return sum(hit.only_hidden for hit in self.blocked_other)

    @property
    def suggests_warning(self) -> bool:
        tolerated = min(_TOLERATED_SHARE * self.calls, _TOLERATED_A_CATCH * max(len(self.caught), 1))
        return len(self.blocked_other) > max(_HANDFUL, tolerated)


def backtest_of(proposal: Proposal) -> Backtest | None:
    """None unless it proposes a guard whose form is filled in."""
    if not proposal.pattern or proposal.remedy is not Remedy.GUARD:
        return None
    try:
        return backtest(proposal.repository, completed(proposal.guard), list(proposal.pattern.occurrences()))
    except Refusal:
        return None


def backtest(repository: Repository, guard: Guard, occurrences: Sequence[Occurrence]) -> Backtest:
    """`guard` has been through `examples.completed`."""
    if guard["kind"] == "require_argument" and not short_arguments({guard["argument"]: ""}):
        return Backtest(untestable=list(occurrences))  # such an argument may hold a file's text, and is never stored
    result = Backtest(untestable=[occurrence for occurrence in occurrences if not occurrence.record])
    evidence: dict[int, list[Occurrence]] = defaultdict(list)
    for occurrence in occurrences:
        if record := occurrence.record:
            evidence[record.conversation_id].append(occurrence)
    catches: dict[int, Hit] = {}
    for conversation, moments in history(repository, occurrences).items():
        for began, ended, tried in _turns(guard, moments):
            own = [o for o in evidence.get(conversation, ()) if o.record and began < o.record.time <= ended]
            for occurrence in own:
                if hits := [hit for _, hit in tried if hit and hit.time <= _time_of(occurrence)]:
                    catches[occurrence.pk] = _closest(hits)
            latest = max(map(_time_of, own), default=None)
            others = [hit for time, hit in tried if not latest or time > latest]
            result.calls += len(others)
            result.blocked_other += filter(None, others)
    result.caught = [Catch(o, catches[o.pk]) for o in occurrences if o.pk in catches]
    result.missed = [o for o in occurrences if o.record and o.pk not in catches]
    result.blocked_other.sort(key=lambda hit: hit.time, reverse=True)
    return result


def _time_of(occurrence: Occurrence) -> datetime:
    return (occurrence.record or occurrence).time


def _closest(hits: list[Hit]) -> Hit:
    """A tool call shows more than the end of a turn does."""
    return next((hit for hit in reversed(hits) if hit.call_id), hits[-1])


def _turns(
    guard: Guard, moments: list[Moment]
) -> Iterator[tuple[datetime, datetime, list[tuple[datetime, Hit | None]]]]:
    """Each of the agent's turns: when it began and ended, and what the guard was tried on."""
    session, worked = Replay(guard, ""), False
    began = datetime.min.replace(tzinfo=moments[0].time.tzinfo)
    tried: list[tuple[datetime, Hit | None]] = []
    for index, moment in enumerate(moments):
        if moment.expired:
            continue
        if call := moment.call:
            session.root, session.on_branch, worked = moment.root, moment.branch, True
            if _watches(guard, call):
                tried.append((moment.time, _hit(moment, session.before(call))))
            if not moment.blocked and (call.edited or call.shell.commands):
                session.after(call, failed=moment.failed)
            continue
        if worked and "end of turn" in guard.get("before", ""):
            tried.append((moment.time, _hit(moment, session.end_of_turn())))
        # A last call's result, or a refusal of it, comes after the call itself.
        is_last = index == len(moments) - 1
        yield began, datetime.max.replace(tzinfo=began.tzinfo) if is_last else moment.time, tried
        began, tried, worked = moment.time, [], False


def _watches(guard: Guard, call: script.Call) -> bool:
    match guard["kind"]:
        case "require_argument":
            return script.like(call.tool, guard["tool"])
        case "require_check":
            return any(command.words[:1] == ["git"] and script.gates(guard, command) for command in call.shell.commands)
        case "protect_paths" if "edits" in guard["against"]:
            return call.tool == "Bash" or bool(call.edited)
        case "require_text":  # the text may have been in the part that was cut off
            return call.tool == "Bash" and len(call.shell.text) < MAX_COMMAND
    return call.tool == "Bash"


def _hit(moment: Moment, why: str) -> Hit | None:
    if not why:
        return None
    tool, text = (moment.call.tool, target_of(moment.call.arguments)) if moment.call else ("", "End of turn")
    return Hit(moment.call_id, moment.source_id, moment.line, moment.time, tool, text, why, moment.failed)
