"""Where a rule can go, when the agent loads it from there, and which remedy fits."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from nido.failures.verdict import Verdict
from nido.guards.script import GUARDS
from nido.proposals.remedies import Remedy
from nido.repos.policy import ForbiddenPath, is_writable
from nido.repos.tree import Tree

CLAUDE_MD, AGENTS_MD, COPILOT = "CLAUDE.md", "AGENTS.md", ".github/copilot-instructions.md"
MEMORY, SKILLS, RULES = ".claude/memory.md", ".claude/skills", ".claude/rules"
NEW_SKILL = f"{SKILLS}/<name>/SKILL.md"
AGENT_DRAFT = "<the agent's draft>"
MANY_FOLDERS = 30  # beyond this, a folder is listed once, and its other files are a search away
_MAX_FOLDERS = 600
_NOT_OURS = frozenset({"node_modules", "vendor", "third_party", "__pycache__"})


class Kind(StrEnum):
    """Each value heads its group in the dropdown."""

    REPAIR = "Repair: code that an agent drafted"
    GUARD = "Guard: never loaded, runs on each tool call"
    INSTRUCTIONS = "Instructions: loaded into every conversation"
    SKILL = "Skills: loaded when used"
    MEMORY = "Memory: always loaded, notes only"
    RULE_FILE = "Rule files: loaded for the paths that they name"
    FOLDER = "Folders: loaded when the agent works there"


@dataclass(frozen=True)
class Destination:
    kind: Kind
    path: str

    @property
    def is_new_skill(self) -> bool:
        return self.path == NEW_SKILL

    @property
    def is_readme(self) -> bool:
        return posixpath.basename(self.path) == "README.md"

    @property
    def folder(self) -> str:
        """The folder that it is about. A rule file is named after its folder."""
        if self.kind is Kind.RULE_FILE:
            return self.path.removeprefix(f"{RULES}/").removesuffix(".md")
        return posixpath.dirname(self.path) if self.kind is Kind.FOLDER else ""

    @property
    def label(self) -> str:
        if self.kind is Kind.REPAIR:
            return "The files of the agent’s draft"
        if self.kind is Kind.GUARD:
            return f"Guard in {GUARDS}, run from .claude/settings.json"
        return f"New skill: {self.path}" if self.is_new_skill else self.path

    def is_forbidden(self, verdict: str) -> bool:
        return verdict == Verdict.PROCESS and self.remedy(verdict) is Remedy.NOTE

    def remedy(self, verdict: str) -> Remedy:
        if own := {Kind.REPAIR: Remedy.REPAIR, Kind.GUARD: Remedy.GUARD, Kind.SKILL: Remedy.PROCEDURE}.get(self.kind):
            return own
        return Remedy.NOTE if verdict == Verdict.PATCH or self.kind is Kind.MEMORY else Remedy.CHECKLIST


def destination_at(path: str) -> Destination:
    if kind := {AGENT_DRAFT: Kind.REPAIR, GUARDS: Kind.GUARD, MEMORY: Kind.MEMORY}.get(path):
        return Destination(kind, path)
    if path.startswith((f"{SKILLS}/", f"{RULES}/")):
        return Destination(Kind.SKILL if path.startswith(SKILLS) else Kind.RULE_FILE, path)
    return Destination(Kind.INSTRUCTIONS if path.startswith(".") or "/" not in path else Kind.FOLDER, path)


def is_destination(tree: Tree, path: str) -> bool:
    folder = destination_at(path).folder
    is_a_folders = path in _files_of(folder) and _is_source_folder(folder) and tree.has_folder(folder)
    return (is_a_folders and is_writable(path)) or path in _standing(tree)


def destinations(tree: Tree, *, current: str = "", search: str = "") -> list[Destination]:
    """What the dropdown offers. `search` narrows the folders."""
    words = search.lower().split()
    folders = [f for f in tree.directories() if _is_source_folder(f) and all(word in f.lower() for word in words)]
    listed = sorted(folders, key=lambda folder: folder.count("/"))[:_MAX_FOLDERS]
    paths = {path for f in listed for path in _files_of(f)[: 1 if len(listed) > MANY_FOLDERS else None]}
    if current and is_destination(tree, current) and (folder := destination_at(current).folder) in tree.directories():
        paths.update(_files_of(folder))
    offered = map(destination_at, dict.fromkeys([*_standing(tree), *sorted(filter(is_writable, paths))]))
    return sorted(offered, key=lambda destination: list(Kind).index(destination.kind))


def claude_md(tree: Tree) -> str:
    nested = f".claude/{CLAUDE_MD}"
    return nested if tree.item(nested) and not tree.item(CLAUDE_MD) else CLAUDE_MD


def override_name(plugin_skill: str) -> str:
    """Return the name of the repository's own skill that overrides a plugin's skill."""
    return "-".join(re.findall(r"[a-z0-9]+", plugin_skill.lower()))[:55].strip("-") + "-override"


def skill_paths(tree: Tree) -> list[str]:
    folder = _skills_folder(tree)
    return [f"{SKILLS}/{name}/SKILL.md" for name in tree.names_in(folder) if _holds_skill(tree, f"{folder}/{name}")]


def _standing(tree: Tree) -> list[str]:
    """Those that belong to no one folder."""
    others = [path for path in (AGENTS_MD, COPILOT) if tree.item(path)]
    existing = filter(is_writable, [*skill_paths(tree), *_rule_files(tree, RULES)])
    return [GUARDS, claude_md(tree), *others, *existing, NEW_SKILL, MEMORY]


def _files_of(folder: str) -> list[str]:
    return [f"{folder}/README.md", f"{folder}/{CLAUDE_MD}", f"{RULES}/{folder}.md"]


def _rule_files(tree: Tree, folder: str) -> Iterable[str]:
    for path in (f"{folder}/{name}" for name in tree.names_in(folder)):
        yield from _rule_files(tree, path) if tree.has_folder(path) else [path]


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
    return all(part and not part.startswith(".") and part not in _NOT_OURS for part in folder.split("/"))
