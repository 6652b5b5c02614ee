"""The remedies, and how each reads in a file."""

import tomllib
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from typing import Any

from nido.failures.status import Status
from nido.failures.words.language import detect_language
from nido.formats.rulefiles import Item, add_item, inert

_PHRASES = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))


class Remedy(StrEnum):
    NOTE = "note"
    CHECKLIST = "checklist"
    PROCEDURE = "procedure"

    @property
    def label(self) -> str:
        return {"note": "Note", "checklist": "Checklist item", "procedure": "Skill step"}[self]

    @property
    def status_after(self) -> Status:
        return Status.PATCHED if self is Remedy.NOTE else Status.STRUCTURED


@dataclass(frozen=True)
class Wording:
    rule: str = ""
    when: str = ""
    check: str = ""
    skill_name: str = ""

    @property
    def phrases(self) -> dict[str, Any]:
        return dict(_PHRASES[detect_language(self.rule)])


def write_remedy(document: str, remedy: Remedy, wording: Wording) -> str:
    phrases = wording.phrases
    fields = [] if remedy is Remedy.NOTE else [("when", wording.when), ("check", wording.check)]
    details = tuple(phrases[name].format(inert(text)) for name, text in fields if text)
    box = "[ ] " if remedy is Remedy.CHECKLIST else ""
    headings = [*phrases[remedy], *(heading for language in _PHRASES.values() for heading in language[remedy])]
    return add_item(document, headings, Item(box + inert(wording.rule), details), numbered=remedy is Remedy.PROCEDURE)
