"""Keeping one drafted proposal for each pattern that needs one."""

from collections.abc import Sequence
from copy import deepcopy

from django.db import transaction

from nido.errors import Refusal
from nido.failures.models import Occurrence, Pattern
from nido.failures.status import Status
from nido.failures.verdict import Verdict
from nido.formats.logs.entry import EntryKind
from nido.proposals.drafting.draft import draft
from nido.proposals.drafting.suggestion import Places
from nido.proposals.editing.heals import waiting_skill_review
from nido.proposals.models import LIVE, Decision, Proposal
from nido.proposals.queue import place_proposals
from nido.proposals.states import change_state
from nido.repos.git import GitError
from nido.repos.models import Repository
from nido.repos.tree import Tree

_FIXED_ON_THE_SPOT = frozenset({"verified", "resolved", "fixed", "done", "closed"})


def refresh_proposals(occurrences: dict[int, list[Occurrence]], places: Places) -> None:
    """Call under the repository's lock, with the evidence of the patterns that were just recounted."""
    patterns = Pattern.objects.filter(pk__in=occurrences).select_related("repository").order_by("pk")
    recounted = list(patterns.prefetch_related("proposals__decisions", "fixes", "absorbed"))
    for pattern in recounted:
        _refresh(pattern, occurrences[pattern.pk], places)
    if recounted:
        Proposal.objects.filter(pattern__in=occurrences).mark_for_placing()
        place_proposals(recounted[0].repository)


def request_proposal(pattern: Pattern) -> Proposal:
    """A reviewer wants a proposal for a pattern that has none."""
    places = places_in(pattern.repository)
    with transaction.atomic():
        pattern.repository.lock()
        if live := pattern.proposals.filter(state__in=LIVE).first():
            return live
        if not Pattern.objects.filter(pk=pattern.pk).exists():
            raise Refusal("This pattern has just been merged into another.")
        proposal = Proposal(repository=pattern.repository, pattern=pattern, requested=True)
        draft(proposal, list(pattern.occurrences()), places)
        proposal.save()
        pattern.pin()
        place_proposals(pattern.repository)
    return proposal


def places_in(repository: Repository) -> Places:
    try:
        return Places(Tree.at_tip(repository))
    except GitError:
        return Places(Tree(repository.git, None))  # counting goes on while a checkout is away


def _refresh(pattern: Pattern, occurrences: Sequence[Occurrence], places: Places) -> None:
    proposals = list(pattern.proposals.all())
    live = next((proposal for proposal in proposals if proposal.state in LIVE), None)
    if live and live.state != Proposal.State.PENDING:
        return
    review = waiting_skill_review(occurrences, proposals)
    is_wanted = review or (live and live.requested) or _is_due(pattern, occurrences, proposals)
    if pattern.dismissed or not occurrences or not is_wanted:
        if live and pattern.pinned:
            change_state(live, Proposal.State.WITHDRAWN)  # a person may have worded it
        elif live:
            live.delete()
        return
    withdrawn = (proposal for proposal in proposals if proposal.state == Proposal.State.WITHDRAWN)
    proposal = live or next(withdrawn, None) or Proposal(pattern=pattern)
    proposal.repository = pattern.repository
    if proposal.state == Proposal.State.WITHDRAWN:
        change_state(proposal, Proposal.State.PENDING)
    before = _stored(proposal)
    draft(proposal, occurrences, places, review)
    if _stored(proposal) != before:
        proposal.save()


def _stored(proposal: Proposal) -> dict[str, object]:
    return deepcopy({name: value for name, value in vars(proposal).items() if not name.startswith("_")})


def _is_due(pattern: Pattern, occurrences: Sequence[Occurrence], proposals: Sequence[Proposal]) -> bool:
    fixes = {fix.status for fix in pattern.fixes.all() if not fix.ended}
    reverted = max((fix.ended for fix in pattern.fixes.all() if fix.ended), default=None)
    if reverted and all(occurrence.time < reverted for occurrence in occurrences):
        return False  # a revert is as good as a rejection
    needs_more_than_its_note = fixes == {Status.PATCHED} and pattern.verdict == Verdict.PROCESS
    # A fix that has no status change yet was delivered since the last recount.
    is_open = pattern.has_regressed if fixes else pattern.status == Status.OPEN
    if not (is_open or (needs_more_than_its_note and pattern.status == Status.PATCHED)):
        return False
    if pattern.verdict == Verdict.PATCH and all(_needs_no_rule_yet(occurrence) for occurrence in occurrences):
        return False
    # A merge does not forget that one of its two was rejected.
    rejected = [*proposals, *(proposal for absorbed in pattern.absorbed.all() for proposal in absorbed.proposals.all())]
    decisions = (
        d for proposal in rejected if proposal.state == Proposal.State.REJECTED for d in proposal.decisions.all()
    )
    return pattern.recurrence > max((d.recurrence for d in decisions if d.kind == Decision.Kind.REJECTED), default=0)


def _needs_no_rule_yet(occurrence: Occurrence) -> bool:
    entry = occurrence.entry
    is_repair = entry is not None and entry.kind in (EntryKind.HEAL, EntryKind.ERROR)
    return entry is not None and (entry.status == "wont_fix" or (is_repair and entry.status in _FIXED_ON_THE_SPOT))
