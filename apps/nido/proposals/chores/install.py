"""Installing Nido's own skills."""

import shlex

from nido import datafiles
from nido.kit.heal import hook
from nido.proposals.chores.proposing import propose_chore
from nido.proposals.destinations.skill import SKILLS
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.guard_files import SETTINGS
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy
from nido.repos.models import Repository

_REVIEW_SKILL = "nido-review"
_KIT = ("self-healing", _REVIEW_SKILL)
_OLD_NAMES = {"feedback": _REVIEW_SKILL}  # a stored proposal may still install the skill under this name


def propose_review_skill(repository: Repository) -> Proposal:
    reason = "It lets your own coding agent judge your corrections, with no key, and it writes no rule itself."
    title, path = f"Install the /{_REVIEW_SKILL} skill", f"{SKILLS}/{_REVIEW_SKILL}/SKILL.md"
    return propose_chore(repository, Remedy.INSTALL, _REVIEW_SKILL, title=title, reason=reason, path=path)


def propose_kit(repository: Repository) -> Proposal:
    reason = (
        "One skill lets your agent judge your corrections, and one has it prove and log its fixes with `nido heal`. "
        "A hook shows it the proven fix when a command fails. None of them writes a rule."
    )
    path = f"{SKILLS}/{_KIT[0]}/SKILL.md"
    return propose_chore(repository, Remedy.INSTALL, "kit", title="Install the agent kit", reason=reason, path=path)


def build(proposal: Proposal, edits: Edits) -> None:
    """Add the proposal's skills to the edits. A skill that is already there is never replaced."""
    for name in _KIT if proposal.chore_key == "kit" else [proposal.chore_key]:
        if not edits.text(path := f"{SKILLS}/{name}/SKILL.md"):
            edits.put(path, _skill_text(name, proposal.repository).encode())
    if proposal.chore_key == "kit":
        edits.edit(SETTINGS, hook.add_hook_to_settings)
    edits.check_changed("This is already there. Nido replaces no skill: remove it first, or reject this.")


def _skill_text(name: str, repository: Repository) -> str:
    text = datafiles.read_text(__file__, f"skills/{_OLD_NAMES.get(name, name)}.md").replace("{name}", name)
    # A backquote or a dollar sign in the name would be active text in a skill.
    is_plain = not {"`", "$"} & set(repository.name)
    return text.replace("{repository}", shlex.quote(repository.name) if is_plain else "NAME")
