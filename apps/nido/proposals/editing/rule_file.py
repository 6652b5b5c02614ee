"""Writing a note, a checklist item or a step into its file, with the pointer that makes the agent load it."""

import posixpath
import re

from nido.errors import Refusal
from nido.formats.rulefiles import append, inert, new_skill, scoped_rule
from nido.proposals.destinations import CLAUDE_MD, MEMORY, Destination, Kind, claude_md, override_name
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.existing_rules import rule_to_replace
from nido.proposals.editing.heals import move_script, with_scripts_moved
from nido.proposals.editing.rule_text import phrase, write_remedy
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy, Wording

_SKILL_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


def write_text(proposal: Proposal, edits: Edits, destination: Destination) -> str:
    """Returns the file that receives the rule."""
    _check_wording(proposal, destination)
    wording, moves = with_scripts_moved(edits, proposal, proposal.wording)
    edits.rule = wording.rule
    path = destination.path.replace("<name>", wording.skill_name) if destination.is_new_skill else destination.path
    if destination.is_new_skill and edits.read(path):
        raise Refusal(f"There is already a skill named {wording.skill_name}; pick it, or choose another name.")
    plugin_skill = proposal.details.get("overrides", "")
    overridden = plugin_skill if destination.is_new_skill and wording.skill_name == override_name(plugin_skill) else ""
    start, old = _opening(destination, wording, overridden), rule_to_replace(proposal, edits, path)
    written = edits.edit(path, lambda text: write_remedy(text or start, proposal.remedy, wording, replacing=old))
    edits.check_changed(f"{written} already says this, and that did not work. Reword it, or pick a skill or a guard.")
    # None of these is loaded by itself.
    loader = claude_md(edits.tree)
    if destination.kind is Kind.MEMORY:
        reference = "@" + posixpath.relpath(MEMORY, posixpath.dirname(loader) or ".")
        _point(edits, loader, written, reference, reference)
    elif destination.is_readme:
        name = posixpath.basename(written)
        _point(edits, f"{destination.folder}/{CLAUDE_MD}", written, name, phrase("pointer", wording).format(name))
    elif overridden:
        line = phrase("override_pointer", wording).format(plugin=overridden, own=wording.skill_name)
        _point(edits, loader, written, wording.skill_name, line)
    for move in moves:
        move_script(edits, *move)
    return written


def _check_wording(proposal: Proposal, destination: Destination) -> None:
    wording = proposal.wording
    if not wording.rule:
        raise Refusal("Write the rule, and the diff appears here.")
    is_as_logged = wording.rule == proposal.logged_rule
    if proposal.remedy is Remedy.CHECKLIST and not (wording.when and wording.check) and not is_as_logged:
        raise Refusal("A checklist item needs all three: the rule, when it applies, and how to tell that it was done.")
    if destination.is_new_skill and not _SKILL_NAME.fullmatch(wording.skill_name):
        raise Refusal("Name the new skill in lower-case letters, digits and hyphens.")


def _opening(destination: Destination, wording: Wording, overridden: str) -> str:
    if destination.kind is Kind.RULE_FILE:
        return scoped_rule([re.sub(r"[\[\]{}()*?!]", r"\\\g<0>", destination.folder) + "/**"])
    if not destination.is_new_skill:
        return ""
    if overridden:
        return new_skill(wording.skill_name, phrase("override_description", wording).format(plugin=overridden))
    template = phrase("skill_description", wording) if wording.when else "{rule}"
    return new_skill(wording.skill_name, template.format(rule=inert(wording.rule)[:600], when=inert(wording.when)))


def _point(edits: Edits, loader: str, target: str, mention: str, line: str) -> None:
    mentioned = re.compile(rf"(?<![\w/.])(?:\./)?{re.escape(mention)}")  # not another folder's file of that name
    if edits.tree.resolve(loader) != target and not mentioned.search(edits.text(loader)):
        edits.edit(loader, lambda text: append(text, [line]))
