"""The rules that a repository already has on the same subject: those that did not work, and those that disagree."""

from contextlib import suppress
from functools import lru_cache

from nido.formats.rulefiles import Rule, escape_rule_text, rules_in
from nido.proposals.destinations.instructions import AGENTS_MD, claude_md
from nido.proposals.destinations.memory import MEMORY
from nido.proposals.editing.edits import Edits
from nido.proposals.editing.placement.terms import is_under_negation
from nido.proposals.editing.rule_comparison import compare_rules
from nido.proposals.models import Proposal, Revision
from nido.repos.policy import ForbiddenPath

_MAX_QUOTE_LENGTH, _MAX_NOTICES = 160, 3


def rule_to_replace(proposal: Proposal, edits: Edits, path: str = "") -> Rule | None:
    """Return the rule in `path` that the new one replaces.

    Add notices about similar or contradicting rules there and in the files that are always loaded.
    """
    fixes = Revision.objects.filter(proposal__fix__pattern=proposal.pattern, proposal__fix__ended=None)
    own = {
        escape_rule_text(rule, in_skill=in_skill)
        for rule in fixes.values_list("rule", flat=True)
        for in_skill in (True, False)
    }
    replaced, notices = None, []
    for file in _resolve_paths(edits, [path, claude_md(edits.tree), AGENTS_MD, MEMORY]):
        rules = _rules(edits.text(file))
        found = compare_rules(proposal.rule, [rule.text for rule in rules]) if proposal.rule else None
        alike = [rule for rule in rules if rule.text in own] + [rules[index] for index in (found.same if found else [])]
        for rule in alike[:1]:
            # Details that a person wrote under it would be lost with it.
            replaces = bool(path) and file == edits.tree.resolve(path) and (rule.text in own or not rule.details)
            replaced = rule if replaces else replaced
            notices.append(f"This note did not work: {_quote(file, rule)}{' The diff replaces it.' * replaces}")
        opposed = [rules[index] for index in (found.contradicting if found else []) if rules[index] not in alike]
        notices += [f"This may contradict the new rule: {_quote(file, rule)}" for rule in opposed]
    edits.notices += notices[:_MAX_NOTICES]
    return replaced


def _resolve_paths(edits: Edits, paths: list[str]) -> list[str]:
    targets = []
    for path in filter(None, paths):
        with suppress(ForbiddenPath):
            targets.append(edits.tree.resolve(path))
    return list(dict.fromkeys(targets))


@lru_cache(maxsize=16)
def _rules(document: str) -> list[Rule]:
    return [rule for rule in rules_in(document) if not is_under_negation(rule)]


def _quote(path: str, rule: Rule) -> str:
    return f"{path}:{rule.line} says “{rule.text[:_MAX_QUOTE_LENGTH]}{'…' * (len(rule.text) > _MAX_QUOTE_LENGTH)}”"
