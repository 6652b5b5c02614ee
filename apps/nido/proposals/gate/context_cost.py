"""When the agent loads a destination, and how much more it then has to read."""

from dataclasses import dataclass

from nido.formats.encoding import decode
from nido.formats.rulefiles import Size, scope_of, size_of
from nido.proposals.change import Change
from nido.proposals.destinations import AGENTS_MD, COPILOT, Destination, Kind

# The vendor's advice, in lines.
INSTRUCTIONS_BUDGET, _SKILL_BUDGET = 200, 500
_ALWAYS = "Loaded into every conversation."


@dataclass(frozen=True)
class Cost:
    before: Size
    after: Size
    budget: int

    @property
    def is_over(self) -> bool:
        return self.after.lines > self.budget


def cost_of(destination: Destination, change: Change | None) -> Cost | None:
    if change is None or destination.kind in (Kind.GUARD, Kind.REPAIR):
        return None
    before, after = (size_of(decode(data or b"")) for data in (change.files[0].before, change.files[0].after))
    return Cost(before, after, _SKILL_BUDGET if destination.kind is Kind.SKILL else INSTRUCTIONS_BUDGET)


def when_loaded(destination: Destination, change: Change | None) -> str:
    match destination.kind:
        case Kind.REPAIR:
            return "Read every line: it is code that will run on your team’s machines."
        case Kind.GUARD:
            return "Never loaded, so it costs no tokens: it runs on the tool call."
        case Kind.SKILL:
            return "Loaded when the skill is used."
        case Kind.FOLDER if destination.is_readme:
            return f"Read when the agent works in {destination.folder}/, through a pointer in the CLAUDE.md beside it."
        case Kind.FOLDER:
            return f"Loaded when the agent reads a file in {destination.folder}/."
        case Kind.RULE_FILE:
            globs = scope_of(decode(change.files[0].after or b"")) if change else ["the paths that it names"]
            return f"Loaded when the agent reads {', '.join(globs)}." if globs else _ALWAYS
    return {
        AGENTS_MD: "Loaded into every conversation; by Claude Code only if CLAUDE.md imports it, or is absent.",
        COPILOT: "Loaded into every conversation by Copilot, and not by Claude Code.",
    }.get(destination.path, _ALWAYS)
