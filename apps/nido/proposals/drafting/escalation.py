"""After a regression: which remedy failed, so that the next is a firmer one."""

from dataclasses import dataclass, field

from nido.failures.models import Pattern
from nido.failures.status import Status
from nido.guards.forms import from_form, to_form
from nido.guards.hook.events import Guard
from nido.proposals.editing.guard_files import find_added_guard
from nido.proposals.models import Revision
from nido.proposals.remedies import Remedy

_BY_FIRMNESS = [Remedy.NOTE, Remedy.CHECKLIST, Remedy.PROCEDURE, Remedy.GUARD]


@dataclass(frozen=True)
class Failed:
    remedy: Remedy
    guard: Guard = field(default_factory=dict)

    def is_beaten_by(self, remedy: Remedy) -> bool:
        """Nothing is firmer than a guard but a better guard."""
        return remedy is Remedy.GUARD or _BY_FIRMNESS.index(remedy) > _BY_FIRMNESS.index(self.remedy)


def failed_remedy(pattern: Pattern) -> Failed | None:
    if not pattern.has_regressed:
        return None
    # Of a fix that Nido did not write, only the status is known.
    was_structured = any(change.status is Status.STRUCTURED for change in pattern.changes)
    own = [fix for fix in pattern.fixes.all() if fix.remedy in _BY_FIRMNESS and not fix.ended]
    remedies = [Remedy.CHECKLIST if was_structured else Remedy.NOTE, *(Remedy(fix.remedy) for fix in own)]
    remedy = max(remedies, key=_BY_FIRMNESS.index)
    revision = Revision.objects.filter(proposal__fix__in=own, remedy=remedy).last() if remedy is Remedy.GUARD else None
    return Failed(remedy, find_added_guard(revision.change.files) if revision else {})


def firmer_guard(failed: Failed | None) -> Guard:
    """Under its old name, so that it takes the old one's place."""
    if not (failed and failed.guard):
        return {}
    return from_form(to_form(failed.guard) | {"name": failed.guard["name"], "action": "block"})
