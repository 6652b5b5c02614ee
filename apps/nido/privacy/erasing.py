"""Erasing what a person pushed, with all that was derived from it. Decisions and commits stay."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from zlib import crc32

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import F, Q, QuerySet

from nido.failures.models import Amendment, Answer, Batch, Candidate, Grouping, Link, Occurrence, Pattern
from nido.ingest.bulk import fetch_in, in_pieces
from nido.ingest.models import Conversation, Entry, Mention, Session, Source, ToolCall, ToolFailure, Turn
from nido.privacy.retention import drop_from_batches
from nido.proposals.destinations import AGENT_DRAFT
from nido.proposals.models import UNPLACED, Proposal, Repair
from nido.repos.leases import lease
from nido.repos.models import Repository

ERASED = "Its evidence was erased"

_MAX_WORDING = 500
_APPROVED = ("approved", "committed", "delivered", "reverted")
_QUOTATION = re.compile("“.*”", re.DOTALL)


@dataclass(frozen=True)
class Erased:
    sources: int = 0
    conversations: int = 0
    turns: int = 0
    tool_calls: int = 0
    tool_failures: int = 0
    entries: int = 0
    occurrences: int = 0


def erase_uploads(user: User, repository: Repository | None = None) -> Erased:
    """All or nothing in each repository. The counts of patterns fall with the next analysis, which this makes due."""
    pushed = Source.objects.filter(pushed_by=user)
    repositories = [repository] if repository else list(Repository.objects.filter(pk__in=pushed.values("repository")))
    counts: Counter[str] = Counter()
    for each in repositories:
        # A running analysis would write back words that it had read before.
        with lease(f"analyse {each.pk}", wait=True), transaction.atomic():
            each.lock()
            if (sources := pushed.filter(repository=each)).exists():
                counts.update(_erase(each, sources))
                each.evidence_changed()
    return Erased(**counts)


def _erase(repository: Repository, sources: QuerySet[Source]) -> dict[str, int]:
    _hand_over_entries(repository, sources)
    theirs = Q(repository=repository, source__in=sources)
    turns, failures, entries = (
        Turn.objects.filter(theirs),
        ToolFailure.objects.filter(theirs),
        Entry.objects.filter(theirs),
    )
    calls, answers = ToolCall.objects.filter(theirs), Answer.objects.filter(turn__in=turns)
    occurrences = Occurrence.objects.filter(Q(turn__in=turns) | Q(failure__in=failures) | Q(entry__in=entries))
    conversations = {
        pk
        for rows in (sources, turns, failures, calls)
        for pk in rows.values_list("conversation", flat=True).distinct()
    }
    patterns = set(occurrences.values_list("grouping__pattern", flat=True))
    gone = {(rows.model._meta.label, pk) for rows in (occurrences, answers) for pk in rows.values_list("pk", flat=True)}

    drop_from_batches(repository, set(turns.values_list("pk", flat=True)))
    counts = {"occurrences": occurrences.delete()[0]}
    answers.delete()
    Candidate.objects.filter(turn__in=turns).delete()
    doomed = {"turns": turns, "tool_calls": calls, "tool_failures": failures, "entries": entries, "sources": sources}
    counts |= {name: rows.delete()[0] for name, rows in doomed.items()}
    counts["conversations"] = sum(_erase_conversations(repository, ids) for ids in in_pieces(conversations - {None}))

    amendments = Amendment.objects.filter(repository=repository)
    about_them = [each for each in amendments if any((label, pk) in gone for label, pk, _ in each.earlier_values)]
    patterns |= set(fetch_in(amendments.values_list("patterns", flat=True), "pk", [each.pk for each in about_them]))
    stale = _with_absorbed(set(filter(None, patterns | _reword_groupings(repository))))
    for amendment in {*about_them, *fetch_in(amendments, "patterns", stale)}:
        amendments.filter(pk=amendment.pk).update(summary=_QUOTATION.sub("“…”", amendment.summary))
    # Ideas quote commands. Those that still hold come back with the next look.
    ideas = Proposal.objects.filter(repository=repository, chore="idea")
    ideas.filter(state__in=["pending", "withdrawn"], decisions=None).delete()
    for idea in ideas:
        ideas.filter(pk=idea.pk).update(details=idea.details | {"evidence": []})
    for ids in in_pieces(stale):
        _reset_patterns(ids)
    return counts


def _hand_over_entries(repository: Repository, sources: QuerySet[Source]) -> None:
    """An entry that another file holds too stays, with only the texts that those files had."""
    held = {int(pk) for each in sources.values_list("held_entries", flat=True) for pk in each}
    others = Source.objects.filter(repository=repository, format=Source.Format.LOG).exclude(pk__in=sources)
    holders: dict[int, dict[int, int]] = defaultdict(dict)
    for source, checksums in others.values_list("pk", "held_entries"):
        for pk in held.intersection(map(int, checksums)):
            holders[pk][checksums[str(pk)]] = source
    for entry in list(fetch_in(Entry.objects.all(), "pk", holders)):
        holder_of = holders[entry.pk]
        earlier = [text for text in entry.earlier_texts if crc32(text.encode()) in holder_of]
        source = holder_of.get(crc32(entry.text.encode()), entry.source_id)
        Entry.objects.filter(pk=entry.pk).update(source=source, earlier_texts=earlier)
    _read_again(others.filter(pk__in={source for each in holders.values() for source in each.values()}))


def _erase_conversations(repository: Repository, ids: list[int]) -> int:
    """One that somebody else's file is part of stays."""
    _read_again(Source.objects.filter(conversation__in=ids))
    empty = set(ids)
    for model in (Source, Turn, ToolCall, ToolFailure):
        empty -= set(model.objects.filter(conversation__in=empty).values_list("conversation", flat=True))
    mentions = Mention.objects.filter(conversation__in=empty)
    Entry.objects.filter(repository=repository, entry_id__in=mentions.values("entry_id")).update(judged_by="")
    mentions.delete()
    Session.objects.filter(conversation__in=empty).delete()
    Conversation.objects.filter(pk__in=empty).delete()
    return len(empty)


def _read_again(sources: QuerySet[Source]) -> None:
    """The server's own copy of what was erased is no part of the push, and counts again from its next import."""
    sources.filter(uploaded=False).update(modified_ns=None)


def _reword_groupings(repository: Repository) -> set[int | None]:
    """A grouping keeps the first words that it was given, and does not know whose they were. So any wording that no
    remaining evidence has is replaced, and a grouping with no evidence goes. Returns their patterns."""
    wordings = _remaining_wordings(repository)
    rows = Grouping.objects.filter(repository=repository)
    patterns: set[int | None] = set()
    removed = set()
    for grouping in list(rows.defer("vector", "terms")):
        left = wordings.get(grouping.pk)
        if left is None:
            removed.add(grouping.pk)
        elif grouping.kind in (Grouping.Kind.RULE, Grouping.Kind.COMPLAINT) and grouping.wordings not in left:
            # A reply can arrive after its turn was first worded.
            words = next((each for each in left if each[:1] == grouping.wordings[:1]), left[0] if left else [""])
            kind = Grouping.Kind.RULE if len(words) == 1 else Grouping.Kind.COMPLAINT
            rows.filter(pk=grouping.pk).update(wordings=words, kind=kind, terms="", vector=None, compared_by="")
        else:
            continue
        patterns.add(grouping.pattern_id)
    for ids in in_pieces(removed):
        for end, other in (("one", "other"), ("other", "one")):
            rows.filter(pk__in=Link.objects.filter(**{f"{end}__in": ids}).values(other)).update(settled=False)
        rows.filter(pk__in=ids).delete()
    for batch in Batch.objects.filter(repository=repository).exclude(known={}):
        known = {} if batch.answered_by else {name: pk for name, pk in batch.known.items() if pk not in removed}
        Batch.objects.filter(pk=batch.pk).update(known=known)
    return patterns


def _remaining_wordings(repository: Repository) -> dict[int, list[list[str]]]:
    """For each grouping that is still needed, the wordings that its evidence could have given it."""
    earlier = defaultdict(list)  # where undoing an amendment would put an occurrence back
    for changes in Amendment.objects.filter(repository=repository, undone=None).values_list(
        "earlier_values", flat=True
    ):
        for label, pk, values in changes:
            if label == Occurrence._meta.label:
                earlier[pk].append(values.get("grouping_id"))
    wordings: dict[int, list[list[str]]] = defaultdict(list)
    evidence = Occurrence.objects.filter(repository=repository).order_by("time", "pk")
    for pk, own, rule, text, reply in evidence.values_list("pk", "grouping", "rule", "turn__text", "turn__reply"):
        said = [[text[:_MAX_WORDING], reply[:_MAX_WORDING]]] if text else []
        for grouping in filter(None, [own, *earlier.get(pk, ())]):
            wordings[grouping] += [[rule], *said] if rule else said
    # A model's answer has its grouping before the analysis gives it an occurrence.
    named = dict(Grouping.objects.filter(repository=repository, key__startswith="model:").values_list("key", "pk"))
    answers = Answer.objects.filter(turn__repository=repository).exclude(behaviour="")
    for behaviour, rule in answers.values_list("behaviour", "rule"):
        if grouping_id := named.get(f"model:{behaviour}"):
            wordings[grouping_id].append([rule])
    return dict(wordings)


def _with_absorbed(patterns: set[int]) -> set[int]:
    absorbed = set(fetch_in(Pattern.objects.values_list("pk", flat=True), "merged_into", patterns)) - patterns
    return _with_absorbed(patterns | absorbed) if absorbed else patterns


def _reset_patterns(ids: list[int]) -> None:
    """The recount words them again from whatever evidence is left. A reviewer's own words stay."""
    patterns = Pattern.objects.filter(pk__in=ids)
    patterns.filter(pinned=False, grouping=None).delete()  # nobody has acted on them, so only drafts go with them
    patterns.update(title=F("name"), key="", counted_with="")
    patterns.filter(name="").update(title=ERASED)
    Grouping.objects.filter(pattern__in=ids).update(settled=False)
    drafts = Proposal.objects.filter(pattern__in=ids).exclude(state__in=_APPROVED)
    # Anything that an agent has said or written may quote its task.
    blank = dict.fromkeys(["agent_output", "check_output"], "") | {"content": b""}
    Repair.objects.filter(proposal__pattern__in=ids).update(state=Repair.State.FAILED, detail=f"{ERASED}.", **blank)
    drafts.filter(chosen_destination=AGENT_DRAFT).update(chosen_destination="")
    Proposal.objects.filter(pattern__in=ids).update(place=UNPLACED)  # a place ends in the title
    drafts.update(logged_rule="", suggestion_reason="")
    drafts.filter(reworded=False).update(rule="", when="", check_text="", skill_name="", guard={})
