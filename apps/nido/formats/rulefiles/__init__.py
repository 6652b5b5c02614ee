"""Reading instruction files, READMEs and skills, and changing one item in them. Every other byte stays as it was."""

from nido.formats.rulefiles.adding import Item, append
from nido.formats.rulefiles.changing import remove_rule, replace_rule
from nido.formats.rulefiles.escaping import inert
from nido.formats.rulefiles.frontmatter import new_skill, scope_of, scoped_rule, skill_facts
from nido.formats.rulefiles.loading import Size, imports_in, size_of
from nido.formats.rulefiles.outline import Rule, rules_in
from nido.formats.rulefiles.paths import paths_named
from nido.formats.rulefiles.register import Guardrail, always_loaded, may_hold_rules, scan

__all__ = [
    "Guardrail",
    "Item",
    "Rule",
    "Size",
    "always_loaded",
    "append",
    "imports_in",
    "inert",
    "may_hold_rules",
    "new_skill",
    "paths_named",
    "remove_rule",
    "replace_rule",
    "rules_in",
    "scan",
    "scope_of",
    "scoped_rule",
    "size_of",
    "skill_facts",
]
