"""Nido's own skills. Installing one is a proposal like any other."""

import shlex
from importlib.resources import files

from django.db import transaction

from nido.failures.models import Pattern
from nido.failures.verdict import Verdict
from nido.proposals.destinations import SKILLS
from nido.proposals.models import LIVE, Proposal
from nido.repos.models import Repository


def skill_text(name: str, repository: Repository) -> str:
    text = files(__package__).joinpath("kit", f"{name}.md").read_text(encoding="utf-8")
    # A backquote or a dollar sign in the name would be active text in a skill.
    is_plain = not {"`", "$"} & set(repository.name)
    return text.replace("{repository}", shlex.quote(repository.name) if is_plain else "NAME")


@transaction.atomic
def propose_skill(repository: Repository, name: str) -> Proposal:
    repository.lock()
    title = f"Install the /{name} skill"
    reason = "It lets your own coding agent judge your corrections, with no key, and it writes no rule itself."
    described = {"pinned": True, "title": title, "reason": reason, "verdict": Verdict.PROCESS}
    carrier, _ = Pattern.objects.get_or_create(repository=repository, installs=name, defaults=described)
    return carrier.proposals.filter(state__in=LIVE).first() or Proposal.objects.create(
        pattern=carrier, requested=True, rule=title, suggested_destination=f"{SKILLS}/{name}/SKILL.md"
    )
