"""The instruction files that hold policy for the whole project."""

from nido.proposals.destinations.base import ALWAYS_LOADED, Destination
from nido.repos.tree import Tree

CLAUDE_MD, AGENTS_MD, COPILOT = "CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md"


class InstructionFile(Destination):
    group = "Instructions: loaded into every conversation"

    @classmethod
    def matches(cls, path: str) -> bool:
        return path in (CLAUDE_MD, f".claude/{CLAUDE_MD}", AGENTS_MD, COPILOT)

    @classmethod
    def paths_in(cls, tree: Tree) -> list[str]:
        return [claude_md(tree), *(path for path in (AGENTS_MD, COPILOT) if tree.item(path))]

    def when_loaded(self, text: str | None) -> str:
        return {
            AGENTS_MD: "Loaded into every conversation; by Claude Code only if CLAUDE.md imports it, or is absent.",
            COPILOT: "Loaded into every conversation by Copilot, and not by Claude Code.",
        }.get(self.path, ALWAYS_LOADED)


def claude_md(tree: Tree) -> str:
    """Return the path of the repository's main CLAUDE.md, which may not exist yet."""
    nested = f".claude/{CLAUDE_MD}"
    return nested if tree.item(nested) and not tree.item(CLAUDE_MD) else CLAUDE_MD
