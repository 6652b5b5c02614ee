"""Finding the remedy that failed in a regression, so that the next one is stricter."""

from dataclasses import dataclass, field

from nido.failures.models import Pattern
from nido.failures.status import Status
from nido.guards.form_values import from_form, to_form
from nido.guards.hook.events import Guard
from nido.proposals.editing.guard_files import find_added_guard
from nido.proposals.models import Revision
from nido.proposals.remedies import Remedy

_BY_STRICTNESS = [Remedy.NOTE, Remedy.CHECKLIST, Remedy.PROCEDURE, Remedy.GUARD]


@dataclass(frozen=True)
class FailedRemedy:
    remedy: Remedy
    guard: Guard = field(default_factory=dict)

    def is_weaker_than(self, remedy: Remedy) -> bool:
        """Return whether `remedy` is stricter than this one. A guard always counts, since it can be improved."""
        return remedy is Remedy.GUARD or _BY_STRICTNESS.index(remedy) > _BY_STRICTNESS.index(self.remedy)


def failed_remedy(pattern: Pattern) -> FailedRemedy | None:
    if not pattern.has_regressed:
        return None
    # Of a fix that Nido did not write, only the status is known.
    was_structured = any(change.status is Status.STRUCTURED for change in pattern.changes)
    own = [fix for fix in pattern.fixes.all() if fix.remedy in _BY_STRICTNESS and not fix.ended]
    remedies = [Remedy.CHECKLIST if was_structured else Remedy.NOTE, *(Remedy(fix.remedy) for fix in own)]
    remedy = max(remedies, key=_BY_STRICTNESS.index)
    revision = Revision.objects.filter(proposal__fix__in=own, remedy=remedy).last() if remedy is Remedy.GUARD else None
    return FailedRemedy(remedy, find_added_guard(revision.change.files) if revision else {})


def stricter_guard(failed: FailedRemedy | None) -> Guard:
    """Return the failed guard, set to block. It keeps its name, so that it replaces the old one."""
    if not (failed and failed.guard):
        return {}
    return from_form(to_form(failed.guard) | {"name": failed.guard["name"], "action": "block"})
