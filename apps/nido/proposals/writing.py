"""How each remedy reads in a file, in the language of its rule."""

import tomllib
from importlib.resources import files
from typing import Any

from nido.failures.words.language import detect_language
from nido.formats.rulefiles import Item, add_item, inert
from nido.proposals.remedies import Remedy, Wording

_PHRASES: dict[str, dict[str, Any]] = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))


def phrase(name: str, wording: Wording) -> str:
    return str(_PHRASES[detect_language(wording.rule)][name])


def write_remedy(document: str, remedy: Remedy, wording: Wording) -> str:
    fields = [] if remedy is Remedy.NOTE else [("when", wording.when), ("check", wording.check)]
    details = tuple(phrase(name, wording).format(inert(text)) for name, text in fields if text)
    box = "[ ] " if remedy is Remedy.CHECKLIST else ""
    languages = [_PHRASES[detect_language(wording.rule)], *_PHRASES.values()]
    headings = [heading for language in languages for heading in language[remedy]]
    return add_item(document, headings, Item(box + inert(wording.rule), details), numbered=remedy is Remedy.PROCEDURE)
