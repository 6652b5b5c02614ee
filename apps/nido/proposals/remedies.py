"""The remedies, and the words that a reviewer gives one."""

from dataclasses import dataclass
from enum import StrEnum

from nido.failures.status import Status


class Remedy(StrEnum):
    NOTE = "note"
    CHECKLIST = "checklist"
    PROCEDURE = "procedure"
    GUARD = "guard"
    REPAIR = "repair"  # code that an agent drafted
    # Chores, which are not for a pattern:
    INSTALL = "install"
    REVERT = "revert"
    SYNC = "sync"
    RETIRE = "retire"
    MEND = "mend"
    IDEA = "idea"

    @property
    def label(self) -> str:
        return {"checklist": "Checklist item", "procedure": "Skill step", "install": "Skill", "idea": "Skill idea"}.get(
            self, self.title()
        )

    @property
    def status_after(self) -> Status:
        return Status.PATCHED if self is Remedy.NOTE else Status.STRUCTURED


@dataclass(frozen=True)
class Wording:
    rule: str = ""
    when: str = ""
    check: str = ""
    skill_name: str = ""
