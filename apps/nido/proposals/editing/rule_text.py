"""How each remedy reads in a file, in the language of its rule."""

from functools import partial

from nido.formats.rulefiles import Item, Rule, escape_rule_text, remove_rule, replace_rule
from nido.proposals.editing.placement import is_reversed, place_rule, place_step
from nido.proposals.phrases import headings_for, phrase
from nido.proposals.remedies import Remedy, Wording


def write_remedy(document: str, remedy: Remedy, wording: Wording, *, replacing: Rule | None = None) -> str:
    plain = partial(escape_rule_text, in_skill=remedy is Remedy.PROCEDURE)
    fields = [] if remedy is Remedy.NOTE else [("when", wording.when), ("check", wording.check)]
    details = tuple(phrase(name, wording).format(plain(text)) for name, text in fields if text)
    box = "[ ] " if remedy is Remedy.CHECKLIST else ""
    item = Item(box + plain(wording.rule), details)
    if replacing and not is_reversed(replacing):
        return replace_rule(document, replacing, item)
    if replacing:
        document = remove_rule(document, replacing)
    place = place_step if remedy is Remedy.PROCEDURE else place_rule
    return place(
        document, item, wording.rule, "" if remedy is Remedy.NOTE else wording.when, headings_for(remedy, wording)
    )
