"""What a person can do to patterns and their evidence. Each can be undone, and no later analysis overrides it."""

import uuid
from collections.abc import Sequence
from datetime import date, datetime, time

from django.contrib.auth.models import User

from nido.errors import Refusal
from nido.failures.judging.findings import A_PERSON, Key
from nido.failures.judging.occurrences import groupings_for
from nido.failures.models import Amendment, Answer, Candidate, Fix, Grouping, LedgerCount, Occurrence, Pattern
from nido.failures.undo_log import Journal, amending
from nido.formats.transcripts.excerpt import TurnKind
from nido.ingest.models import Conversation, Source, Turn


def rename(pattern: Pattern, name: str, reviewer: User) -> Amendment:
    with amending(pattern.repository, reviewer, f"Renamed {_quoted(pattern.title)}") as journal:
        journal.concerns(pattern)
        journal.update(Pattern.objects.filter(pk=pattern.pk), name=name)
    return journal.amendment


def dismiss(pattern: Pattern, reviewer: User, *, dismissed: bool = True) -> Amendment:
    summary = f"{'Dismissed' if dismissed else 'Restored'} {_quoted(pattern.title)}"
    with amending(pattern.repository, reviewer, summary) as journal:
        journal.concerns(pattern)
        journal.update(Pattern.objects.filter(pk=pattern.pk), dismissed=dismissed)
    return journal.amendment


def merge(pattern: Pattern, absorbed: Pattern, reviewer: User) -> Amendment:
    _check_distinct(pattern, absorbed)
    with amending(
        pattern.repository, reviewer, f"Merged {_quoted(absorbed.title)} into {_quoted(pattern.title)}"
    ) as journal:
        journal.concerns(pattern, absorbed)
        # Its own are written down too, so that an undo can tell them from those that join later.
        journal.update(Grouping.objects.filter(pattern__in=[pattern, absorbed]), pattern_id=pattern.pk)
        journal.update(Fix.objects.filter(pattern=absorbed), pattern_id=pattern.pk)
        journal.update(LedgerCount.objects.filter(pattern=absorbed), pattern_id=pattern.pk)
        journal.update(Pattern.objects.filter(pk=absorbed.pk), merged_into_id=pattern.pk)
    return journal.amendment


def move(pattern: Pattern, occurrences: Sequence[int], target: Pattern | None, reviewer: User) -> Amendment:
    """With no target, they are split off as a pattern of their own."""
    if target:
        _check_distinct(pattern, target)
    place = _quoted(target.title) if target else "a pattern of their own"
    with amending(pattern.repository, reviewer, f"Moved evidence of {_quoted(pattern.title)} to {place}") as journal:
        target = target or Pattern.objects.create(repository=pattern.repository)
        journal.concerns(pattern, target)
        chosen = _chosen(pattern, occurrences)
        staying = Occurrence.objects.filter(grouping__pattern=pattern).exclude(pk__in=occurrences)
        shared = set(staying.values_list("grouping", flat=True))
        # A grouping that is left with nothing goes along, and so leads later evidence to the new place.
        whole = {occurrence.grouping_id for occurrence in chosen if occurrence.grouping_id} - shared
        journal.update(Grouping.objects.filter(pk__in=whole), pattern_id=target.pk)
        for occurrence in (occurrence for occurrence in chosen if occurrence.grouping_id in shared):
            journal.update(Occurrence.objects.filter(pk=occurrence.pk), grouping_id=_place_in(target))
    return journal.amendment


def deny(pattern: Pattern, occurrences: Sequence[int], reviewer: User) -> Amendment:
    with amending(
        pattern.repository, reviewer, f"Marked evidence of {_quoted(pattern.title)} as no correction"
    ) as journal:
        journal.concerns(pattern)
        for occurrence in _chosen(pattern, occurrences):
            if occurrence.turn_id is None:
                raise Refusal("Only a person's turn can be marked as no correction. Split other evidence off instead.")
            _answer(journal, occurrence.turn_id, is_correction=False)
            # Its row stays, so that undoing this puts it back where it stood.
            journal.update(Occurrence.objects.filter(pk=occurrence.pk), denied=True, grouping_id=None)
    return journal.amendment


def set_claim_aside(pattern: Pattern, occurrence: int, reason: str, reviewer: User) -> Amendment:
    if not reason:
        raise Refusal("Say why the log's count is wrong.")
    with amending(pattern.repository, reviewer, f"Set a log's count aside: {reason}") as journal:
        journal.concerns(pattern)
        [chosen] = _chosen(pattern, [occurrence])
        journal.update(Occurrence.objects.filter(pk=chosen.pk), claim_set_aside=reason)
    return journal.amendment


def add_evidence(pattern: Pattern, text: str, day: date, reviewer: User) -> Amendment:
    """A review comment, say. It counts as a conversation of its own."""
    repository, serial = pattern.repository, uuid.uuid4()
    moment = datetime.combine(day, time(12), repository.zone)
    with amending(repository, reviewer, f"Added evidence by hand: {_quoted(text)}") as journal:
        journal.concerns(pattern)
        owners = {"repository": repository}
        conversation = Conversation.objects.create(**owners, key=f"by-hand-{serial.hex[:12]}", started=moment)
        source = Source.objects.create(
            **owners,
            conversation=conversation,
            path=f"{conversation.key}/added by hand",
            format=Source.Format.HAND,
            turn_count=1,
        )
        turn = Turn.objects.create(
            **owners, conversation=conversation, source=source, identity=-(serial.int >> 66), time=moment, line=1,
            kind=TurnKind.PROMPT, text=text, actions=[], withdrawn=True,
        )  # fmt: skip
        journal.update(Turn.objects.filter(pk=turn.pk), withdrawn=False)
        _confirm(journal, turn, pattern)
    return journal.amendment


def answer_candidate(turn: Turn, reviewer: User, *, is_correction: bool, repeats: Pattern | None) -> Amendment:
    summary = f"{'A' if is_correction else 'No'} correction: {_quoted(turn.text)}"
    with amending(turn.repository, reviewer, summary) as journal:
        if not Candidate.objects.filter(turn=turn).delete()[0]:
            raise Refusal("That candidate has already been answered.")
        journal.amendment.answers_candidate = True
        if is_correction and repeats:
            journal.concerns(repeats)
            _confirm(journal, turn, repeats)
        else:
            _answer(journal, turn.pk, is_correction=is_correction)
    return journal.amendment


def _confirm(journal: Journal, turn: Turn, pattern: Pattern) -> None:
    _answer(journal, turn.pk, is_correction=True)
    facts = {"repository": turn.repository, "kind": Occurrence.Kind.CORRECTION, "time": turn.time, "confidence": 1}
    occurrence, _ = Occurrence.objects.get_or_create(turn=turn, defaults=facts)
    journal.update(Occurrence.objects.filter(pk=occurrence.pk), grouping_id=_place_in(pattern))


def _answer(journal: Journal, turn_id: int, *, is_correction: bool) -> None:
    unsaid = {"judge": A_PERSON, "stands": False, "is_correction": is_correction}
    answer, _ = Answer.objects.get_or_create(turn_id=turn_id, by=Answer.By.PERSON, defaults=unsaid)
    journal.update(Answer.objects.filter(pk=answer.pk), stands=True, is_correction=is_correction)


def _place_in(pattern: Pattern) -> int:
    [grouping] = groupings_for(pattern.repository, [Key(f"placed:{uuid.uuid4().hex}", Grouping.Kind.PLACED)]).values()
    Grouping.objects.filter(pk=grouping).update(pattern=pattern)
    return grouping


def _chosen(pattern: Pattern, occurrences: Sequence[int]) -> list[Occurrence]:
    chosen = list(Occurrence.objects.filter(grouping__pattern=pattern, pk__in=occurrences))
    if not chosen or len(chosen) < len(set(occurrences)):
        raise Refusal("That evidence is no longer in this pattern." if occurrences else "Tick the evidence first.")
    return chosen


def _check_distinct(pattern: Pattern, other: Pattern) -> None:
    if other.pk == pattern.pk or other.repository_id != pattern.repository_id:
        raise Refusal("Pick another pattern of this repository.")


def _quoted(text: str) -> str:
    text = " ".join(text.strip("“”").split())
    return f"“{text if len(text) <= 60 else text[:59] + '…'}”"
