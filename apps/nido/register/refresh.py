"""Updating the register from the branch, and flagging the changes that were not reviewed in Nido."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from nido.accounts.audit import record_audit_event
from nido.register.models import UNACKNOWLEDGED, Guardrail, Scan
from nido.register.reading import ScannedRule, commits_by_line, rules_in_tree
from nido.repos.git import GitError
from nido.repos.leases import LeaseBusy, lease
from nido.repos.models import Repository
from nido.repos.tree import Tree

_MIN_SIMILARITY, _MAX_COMPARED = 0.6, 2500


@dataclass
class ApprovedRules:
    """What the changes that passed the gate did to the rules."""

    added: dict[ScannedRule, int] = field(default_factory=dict)  # each with the id of its decision
    removed: set[ScannedRule] = field(default_factory=set)
    shown: set[ScannedRule] = field(default_factory=set)  # in a file of an approved diff, whether changed or not
    retired_texts: set[str] = field(default_factory=set)

    def explains_removal(self, rule: ScannedRule) -> bool:
        """Return whether an approval removed the rule, or retired it as one of two equal lines in a file."""
        return rule in self.removed or (rule in self.shown and rule.text in self.retired_texts)


def refresh_register(
    repository: Repository,
    read_approved: Callable[[], ApprovedRules],
    on_saved: Callable[[list[Guardrail]], None],
    *,
    wait: bool = False,
) -> bool:
    """Store the rules at the branch's tip, and return whether any has changed.

    `on_saved` gets the changed rows in the same transaction.
    """
    tree = Tree.at_tip(repository)
    scans = Scan.objects.filter(repository=repository, branch=repository.branch)
    if scans.filter(commit=tree.commit or "").exists():
        return False
    with suppress(LeaseBusy), lease(f"register {repository.pk}", wait=wait):
        # The first scan finds what was there all along, so it flags nothing.
        rows = _changed_rows(repository, Tree.at_tip(repository), read_approved, is_first=not scans.exists())
        with transaction.atomic():
            for row in rows:
                row.save()
            on_saved(rows)
            state = {"branch": repository.branch, "commit": tree.commit or ""}
            Scan.objects.update_or_create(repository=repository, defaults=state)
        return bool(rows)
    return False


def acknowledge(guardrails: QuerySet[Guardrail], reviewer: User) -> None:
    with transaction.atomic():
        for row in guardrails.filter(UNACKNOWLEDGED).select_related("repository"):
            Guardrail.objects.filter(pk=row.pk).update(acknowledged_by=reviewer)
            record_audit_event(
                reviewer, row.repository, "change acknowledged", f"{row.flag} in {row.path}: {row.text[:200]}"
            )


def _changed_rows(
    repository: Repository, tree: Tree, read_approved: Callable[[], ApprovedRules], *, is_first: bool
) -> list[Guardrail]:
    """Compare the stored rules with the tree's, and return the rows that have to be saved."""
    stored: dict[ScannedRule, list[Guardrail]] = defaultdict(list)
    for row in Guardrail.objects.filter(repository=repository, in_force=True):
        stored[_to_scanned_rule(row)].append(row)
    known_paths, touched, new = {found.path for found in stored}, [], []
    for found in rules_in_tree(tree):
        if not stored[found]:
            new.append(found)
        elif ((row := stored[found].pop(0)).line, row.always_loaded) != (found.line, found.always_loaded):
            row.line, row.always_loaded = found.line, found.always_loaded
            touched.append(row)
    gone = [row for rows in stored.values() for row in rows]
    if not (new or gone):
        return touched
    approved, blame = read_approved(), cache(lambda path: _blame(tree, path))
    unexplained = [row for row in gone if not approved.explains_removal(_to_scanned_rule(row))]
    for found in new:
        approval = approved.added.get(found)
        earlier = (
            None
            if approval or len(new) * len(unexplained) > _MAX_COMPARED
            else _find_earlier_version(found, unexplained)
        )
        row = earlier or Guardrail(repository=repository)
        # A file that an approved pointer brings in was there for the reviewer to see.
        if not (approval or is_first or (found.path not in known_paths and found in approved.shown)):
            _flag(row, Guardrail.Flag.CHANGED if earlier else Guardrail.Flag.ADDED)
        if earlier:
            unexplained.remove(earlier)
            gone.remove(earlier)
        row.path, row.text, row.details = found.path, found.text, list(found.details)
        row.line, row.kind, row.always_loaded = found.line, found.kind, found.always_loaded
        row.commit = blame(found.path).get(found.line, "")
        row.approval_id, row.is_as_approved = approval or row.approval_id, approval is not None
        touched.append(row)
    for row in gone:
        row.in_force, row.flag = False, ""
        row.commit = tree.git.run_text("rev-list", "--max-count=1", tree.commit, "--", row.path) if tree.commit else ""
        if row in unexplained and not is_first:
            _flag(row, Guardrail.Flag.REMOVED)
    return touched + gone


def _to_scanned_rule(row: Guardrail) -> ScannedRule:
    return ScannedRule(row.path, row.text, tuple(row.details))


def _find_earlier_version(found: ScannedRule, unexplained: list[Guardrail]) -> Guardrail | None:
    def similarity(row: Guardrail) -> float:
        if found.kind == row.kind == Guardrail.Kind.GUARD:
            return float(found.details[0] == row.details[0])
        if row.path != found.path:
            return 0.99 * (row.text == found.text)  # it was moved
        return SequenceMatcher(None, row.text[:500], found.text[:500]).ratio()

    best = max(unexplained, key=similarity, default=None)
    return best if best and similarity(best) >= _MIN_SIMILARITY else None


def _flag(row: Guardrail, flag: Guardrail.Flag) -> None:
    # Of several changes that nobody has looked at, the first text is the one to compare with.
    if flag is Guardrail.Flag.CHANGED and not (row.flag == flag and row.acknowledged_by_id is None):
        row.earlier_text = row.text
    row.flag, row.flagged, row.acknowledged_by = flag, timezone.now(), None


def _blame(tree: Tree, path: str) -> dict[int, str]:
    try:
        return commits_by_line(tree, tree.resolve(path))
    except GitError:
        return {}
