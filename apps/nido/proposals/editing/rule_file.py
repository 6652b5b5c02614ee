"""Writing a note, a checklist item or a step into its file, with the pointer that makes the agent load it."""

import re
from functools import partial

from nido.errors import Refusal
from nido.formats.rulefiles import Item, Rule, append, escape_rule_text, remove_rule, replace_rule
from nido.proposals.destinations.base import Destination, Pointer
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.existing_rules import rule_to_replace
from nido.proposals.editing.heals import move_script, plan_script_moves
from nido.proposals.editing.placement.headings import place_rule
from nido.proposals.editing.placement.steps import place_step
from nido.proposals.editing.placement.terms import is_under_negation
from nido.proposals.models import Proposal
from nido.proposals.phrases import headings_for, phrase
from nido.proposals.remedies import Remedy, Wording


def write_rule(proposal: Proposal, edits: Edits, destination: Destination) -> str:
    """Add the proposal's rule to the edits, and return the file that receives it."""
    _check_wording(proposal)
    path = destination.file_for(proposal.wording)
    if path != destination.path and edits.read(path):
        raise Refusal(f"There is already a skill named {proposal.skill_name}. Pick it, or choose another name.")
    wording, moves = plan_script_moves(edits, proposal, proposal.wording)
    edits.rule = wording.rule
    plugin_skill = proposal.details.get("overrides", "")
    start, old = destination.initial_text(wording, plugin_skill), rule_to_replace(proposal, edits, path)
    written = edits.edit(path, lambda text: write_remedy(text or start, proposal.remedy, wording, replacing=old))
    edits.check_changed(f"{written} already says this, and that did not work. Reword it, or pick a skill or a guard.")
    if pointer := destination.pointer(edits.tree, wording, plugin_skill):
        _add_pointer(edits, pointer, written)
    for move in moves:
        move_script(edits, *move)
    return written


def _check_wording(proposal: Proposal) -> None:
    wording = proposal.wording
    if not wording.rule:
        raise Refusal("Write the rule, and the diff appears here.")
    is_as_logged = wording.rule == proposal.logged_rule
    if proposal.remedy is Remedy.CHECKLIST and not (wording.when and wording.check) and not is_as_logged:
        raise Refusal("A checklist item needs all three: the rule, when it applies, and how to tell that it was done.")


def _add_pointer(edits: Edits, pointer: Pointer, target: str) -> None:
    mention = re.compile(rf"(?<![\w/.])(?:\./)?{re.escape(pointer.mention)}")  # not another folder's file of that name
    if edits.tree.resolve(pointer.file) != target and not mention.search(edits.text(pointer.file)):
        edits.edit(pointer.file, lambda text: append(text, [pointer.line]))


def write_remedy(document: str, remedy: Remedy, wording: Wording, *, replacing: Rule | None = None) -> str:
    plain = partial(escape_rule_text, in_skill=remedy is Remedy.PROCEDURE)
    fields = [] if remedy is Remedy.NOTE else [("when", wording.when), ("check", wording.check)]
    details = tuple(phrase(name, wording).format(plain(text)) for name, text in fields if text)
    box = "[ ] " if remedy is Remedy.CHECKLIST else ""
    item = Item(box + plain(wording.rule), details)
    if replacing and not is_under_negation(replacing):
        return replace_rule(document, replacing, item)
    if replacing:
        document = remove_rule(document, replacing)
    place = place_step if remedy is Remedy.PROCEDURE else place_rule
    when = "" if remedy is Remedy.NOTE else wording.when
    return place(document, item, wording.rule, when, headings_for(remedy, wording))
