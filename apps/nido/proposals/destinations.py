"""Where a rule can go, and which remedy fits there."""

import posixpath
from dataclasses import dataclass
from enum import StrEnum

from nido.failures.verdict import Verdict
from nido.proposals.remedies import Remedy
from nido.repos.policy import ForbiddenPath, check_writable
from nido.repos.tree import Tree

CLAUDE_MD, AGENTS_MD, MEMORY, SKILLS = "CLAUDE.md", "AGENTS.md", ".claude/memory.md", ".claude/skills"
NEW_SKILL = f"{SKILLS}/<name>/SKILL.md"
_MAX_DIRECTORIES = 300
_NOT_OURS = frozenset({"node_modules", "vendor", "third_party", "__pycache__"})


class Kind(StrEnum):
    INSTRUCTIONS = "Instructions"
    SKILL = "Skills"
    MEMORY = "Memory"
    README = "Directories"


@dataclass(frozen=True)
class Destination:
    kind: Kind
    path: str

    @property
    def is_new_skill(self) -> bool:
        return self.path == NEW_SKILL

    @property
    def label(self) -> str:
        return f"New skill: {self.path}" if self.is_new_skill else self.path

    @property
    def loaded(self) -> str:
        return {
            Kind.SKILL: "Loaded when the skill is used.",
            Kind.README: "Read when the agent works in that folder.",
        }.get(self.kind, "Loaded into every conversation.")

    def is_forbidden(self, verdict: str) -> bool:
        return verdict == Verdict.PROCESS and self.remedy(verdict) is Remedy.NOTE

    def remedy(self, verdict: str) -> Remedy:
        if self.kind is Kind.SKILL:
            return Remedy.PROCEDURE
        return Remedy.NOTE if verdict == Verdict.PATCH or self.kind is Kind.MEMORY else Remedy.CHECKLIST


def destination_at(path: str) -> Destination:
    if path.startswith(f"{SKILLS}/"):
        return Destination(Kind.SKILL, path)
    if path == MEMORY:
        return Destination(Kind.MEMORY, path)
    return Destination(Kind.README if posixpath.basename(path) == "README.md" else Kind.INSTRUCTIONS, path)


def claude_md(tree: Tree) -> str:
    nested = f".claude/{CLAUDE_MD}"
    return nested if tree.item(nested) and not tree.item(CLAUDE_MD) else CLAUDE_MD


def skill_paths(tree: Tree) -> list[str]:
    folder = _skills_folder(tree)
    return [f"{SKILLS}/{name}/SKILL.md" for name in tree.names_in(folder) if _holds_skill(tree, f"{folder}/{name}")]


def destinations(tree: Tree, also: str = "") -> list[Destination]:
    """All that the dropdown offers: `also` is a directory's README that may lie too deep for the usual list."""
    others = [path for path in (AGENTS_MD, ".github/copilot-instructions.md") if tree.item(path)]
    folders = [folder for folder in tree.directories() if _is_source_folder(folder)]
    shallowest = sorted(folders, key=lambda folder: folder.count("/"))[:_MAX_DIRECTORIES]
    readmes = {f"{folder}/README.md" for folder in shallowest}
    if also.endswith("/README.md") and posixpath.dirname(also) in tree.directories():
        readmes.add(also)
    paths = [claude_md(tree), *others, *skill_paths(tree), MEMORY, *sorted(readmes)]
    offered = [destination_at(path) for path in paths if _is_writable(path)]
    return sorted([*offered, destination_at(NEW_SKILL)], key=lambda destination: list(Kind).index(destination.kind))


def _skills_folder(tree: Tree) -> str:
    """Projects that serve several agents often link `.claude/skills` to a shared folder."""
    try:
        return posixpath.dirname(tree.resolve(f"{SKILLS}/-"))
    except ForbiddenPath:
        return SKILLS


def _holds_skill(tree: Tree, folder: str) -> bool:
    try:
        return tree.item(tree.resolve(f"{folder}/SKILL.md")) is not None
    except ForbiddenPath:
        return False


def _is_source_folder(folder: str) -> bool:
    return not any(part.startswith(".") or part in _NOT_OURS for part in folder.split("/"))


def _is_writable(path: str) -> bool:
    try:
        check_writable(path)
    except ForbiddenPath:
        return False
    return True
