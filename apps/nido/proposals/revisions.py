"""Turning a proposal into exact bytes. This only reads the repository."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from django.utils import timezone

from nido.formats.encoding import Uneditable, edit_text
from nido.formats.rulefiles import append, inert, new_skill
from nido.proposals.change import Change, FileChange
from nido.proposals.destinations import (
    AGENTS_MD,
    CLAUDE_MD,
    MEMORY,
    Destination,
    Kind,
    claude_md,
    destination_at,
    destinations,
)
from nido.proposals.ledger import ledger_change
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy, Wording
from nido.proposals.skills import skill_text
from nido.proposals.workspace import Workspace
from nido.proposals.writing import phrase, write_remedy
from nido.repos.errors import Refusal
from nido.repos.models import Repository
from nido.repos.policy import check_writable

_SKILL_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


class NoteForbidden(Refusal):
    pass


@dataclass
class Preview:
    """A proposal as it stands now: its change, or what stands in the way of one."""

    offered: list[Destination] = field(default_factory=list)
    change: Change | None = None
    obstacle: Refusal | None = None
    notices: list[str] = field(default_factory=list)


def preview(proposal: Proposal) -> Preview:
    result = Preview()
    repository = proposal.pattern.repository
    try:
        workspace = Workspace.after_queue(repository)
        if proposal.pattern.installs:
            return _installation(proposal, workspace)
        result.offered = destinations(workspace.tree, also=proposal.destination)
        destination = next((d for d in result.offered if d.path == proposal.destination), None)
        if destination is None:
            raise Refusal(f"{proposal.destination} is not a destination in this repository; pick one from the list.")
        remedy = destination.remedy(proposal.pattern.verdict)
        _check_wording(proposal, destination, remedy)
        files = _files(workspace, destination, remedy, proposal.wording)
        day, ledger = timezone.localdate(timezone=repository.zone), None
        try:
            ledger = ledger_change(proposal.pattern, workspace, remedy, proposal.rule, files[0].path, day)
        except Refusal as refusal:
            result.notices.append(f"The ledger is left out: {refusal}")
        result.notices += _checkout_notices(repository, files)
        result.change = Change(remedy.value, day, tuple(files), ledger)
    except Refusal as refusal:
        result.obstacle = refusal
    return result


def _installation(proposal: Proposal, workspace: Workspace) -> Preview:
    repository, path = proposal.pattern.repository, proposal.suggested_destination
    file = _edited(workspace, path, lambda text: skill_text(proposal.pattern.installs, repository))
    if file.before is not None:
        raise Refusal(f"{file.path} is already there. Nido replaces no file: remove it first, or reject this.")
    change = Change(Remedy.INSTALL.value, timezone.localdate(timezone=repository.zone), (file,))
    return Preview([destination_at(path)], change, notices=_checkout_notices(repository, [file]))


def _checkout_notices(repository: Repository, files: list[FileChange]) -> list[str]:
    checkout = repository.git.checkout_of(repository.branch)
    if checkout is None:
        return [f"The commit goes to {repository.branch}, which is not checked out, so no working file changes."]
    obstacles = checkout.uncommitted([file.path for file in files])
    notices = [f"{path} {state}, so the commit would wait." for path, state in obstacles.items()]
    ignored = checkout.ignored([file.path for file in files if file.before is None and file.path not in obstacles])
    return notices + [f"{path} is ignored by git; this commit would start tracking it." for path in ignored]


def _check_wording(proposal: Proposal, destination: Destination, remedy: Remedy) -> None:
    wording = proposal.wording
    if destination.is_forbidden(proposal.pattern.verdict):
        raise NoteForbidden(
            "This has recurred, so a note is refused. Memory takes only notes; pick another destination."
        )
    if not wording.rule:
        raise Refusal("Write the rule, and the diff appears here.")
    is_as_logged = wording.rule == proposal.logged_rule
    if remedy is Remedy.CHECKLIST and not (wording.when and wording.check) and not is_as_logged:
        raise Refusal("A checklist item needs all three: the rule, when it applies, and how to tell that it was done.")
    if destination.is_new_skill and not _SKILL_NAME.fullmatch(wording.skill_name):
        raise Refusal("Name the new skill in lower-case letters, digits and hyphens.")


def _files(workspace: Workspace, destination: Destination, remedy: Remedy, wording: Wording) -> list[FileChange]:
    path = destination.path.replace("<name>", wording.skill_name) if destination.is_new_skill else destination.path
    if destination.is_new_skill and workspace.read(workspace.tree.resolve(path)) is not None:
        raise Refusal(f"There is already a skill named {wording.skill_name}; pick it, or choose another name.")
    start = _skill_opening(wording) if destination.is_new_skill else ""
    files = [_edited(workspace, path, lambda text: write_remedy(text or start, remedy, wording))]
    # Neither memory nor a README is loaded by itself.
    if destination.kind is Kind.MEMORY:
        loader = claude_md(workspace.tree)
        reference = "@" + posixpath.relpath(MEMORY, posixpath.dirname(loader) or ".")
        files.append(_pointer(workspace, loader, reference, reference))
    elif destination.kind is Kind.README:
        folder, name = posixpath.dirname(path), posixpath.basename(files[0].path)
        files.append(_pointer(workspace, f"{folder}/{CLAUDE_MD}", name, phrase("pointer", wording).format(name)))
    return [files[0], *(file for file in files[1:] if file.after != file.before and file.path != files[0].path)]


def _skill_opening(wording: Wording) -> str:
    template = phrase("skill_description", wording) if wording.when else "{rule}"
    return new_skill(wording.skill_name, template.format(rule=inert(wording.rule), when=inert(wording.when)))


def _pointer(workspace: Workspace, path: str, mention: str, line: str) -> FileChange:
    mentioned = re.compile(rf"(?<![\w/.])(?:\./)?{re.escape(mention)}")  # not another folder's file of that name
    return _edited(workspace, path, lambda text: text if mentioned.search(text) else append(text, [line]))


def _edited(workspace: Workspace, path: str, edit: Callable[[str], str]) -> FileChange:
    target = workspace.tree.resolve(path)
    check_writable(target)
    before = workspace.read(target)
    try:
        return FileChange(target, before, edit_text(_opening(workspace, target) if before is None else before, edit))
    except Uneditable as error:
        raise Refusal(f"{target}: {error}") from None


def _opening(workspace: Workspace, path: str) -> bytes:
    """Claude Code reads AGENTS.md only while there is no CLAUDE.md, so a new CLAUDE.md must import it."""
    folder, name = posixpath.split(path)
    hides_agents = name == CLAUDE_MD and workspace.tree.item(posixpath.join(folder, AGENTS_MD))
    return f"@{AGENTS_MD}\n".encode() if hides_agents else b""
