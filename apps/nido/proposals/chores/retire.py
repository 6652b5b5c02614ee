"""Taking a rule out of its file."""

import hashlib

from nido.errors import Refusal
from nido.formats.rulefiles import remove_rule, rules_in
from nido.proposals.chores.offers import offer_once
from nido.proposals.editing.edits import Edits
from nido.proposals.models import Proposal
from nido.proposals.remedies import Remedy
from nido.repos.models import Repository


def propose_retiring(repository: Repository, path: str, text: str, reason: str) -> Proposal | None:
    key = hashlib.sha256(f"{path}\n{text}".encode()).hexdigest()
    return offer_once(
        repository, Remedy.RETIRE, key, title=f"Retire: {text[:200]}", reason=reason, path=path, text=text
    )


def build(proposal: Proposal, edits: Edits) -> None:
    rules = [rule for rule in rules_in(edits.text(proposal.destination)) if rule.text == proposal.details["text"]]
    if not rules:
        raise Refusal(f"{proposal.destination} no longer has this rule.")
    edits.edit(proposal.destination, lambda text: remove_rule(text, rules[-1]))  # of two that are equal, the repeat
