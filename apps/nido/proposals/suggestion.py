"""Suggesting the narrowest destination that covers a pattern's evidence."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from nido.failures.models import Occurrence
from nido.formats.transcripts.excerpt import EDITING_TOOLS
from nido.proposals.destinations import MEMORY, NEW_SKILL, SKILLS, Destination, claude_md, destinations
from nido.repos.tree import Tree

_NAMED_KINDS = {
    NEW_SKILL: ("skill", "new-skill", "new skill", "スキル", "新規スキル", "新しいスキル"),
    MEMORY: ("memory", "メモリ", "メモリー"),
}


@dataclass(frozen=True)
class Suggestion:
    path: str
    reason: str
    confidence: str


class Places:
    """A repository's destinations, read once for all of its patterns."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._offered = {destination.path: destination for destination in destinations(tree)}
        self._directories = frozenset(tree.directories())

    def suggest(self, occurrences: Sequence[Occurrence], verdict: str, rule: str) -> Suggestion:
        for occurrence in occurrences:
            named = self._named(occurrence.entry.suggested_destination) if occurrence.entry else None
            if named and not named.is_forbidden(verdict):
                return Suggestion(named.path, "The log names it.", "high")
        skills = {occurrence.turn.skill if occurrence.turn else "" for occurrence in occurrences}
        if len(skills) == 1 and (path := f"{SKILLS}/{skills.pop()}/SKILL.md") in self._offered:
            return Suggestion(path, "This skill was in use at every correction.", "medium")
        folder = self._common_folder(occurrences)
        # The files that the agent had just edited can be chance; a rule that names their folder is not.
        if folder and any(part.lower().removesuffix("s") in rule.lower() for part in folder.split("/") if part[3:]):
            return Suggestion(f"{folder}/README.md", "All of the evidence is about files in this folder.", "medium")
        return Suggestion(claude_md(self._tree), "The evidence points to no one skill or folder.", "low")

    def relative(self, path: str) -> str:
        """A transcript's paths begin in someone's checkout, wherever that was."""
        parts = path.replace("\\", "/").split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts) - 1))
        return next((tail for tail in tails if posixpath.dirname(tail) in self._directories), parts[-1])

    def _named(self, suggested: str) -> Destination | None:
        name = suggested.strip("` ").removeprefix("./")
        for path, words in _NAMED_KINDS.items():
            if name.lower() in words:
                return self._offered[path]
        folder = name.rstrip("/")
        guesses = [name, f"{folder}/README.md", f"{folder}/SKILL.md", f"{SKILLS}/{folder}/SKILL.md", f".claude/{name}"]
        return next((self._offered[guess] for guess in guesses if guess in self._offered), None)

    def _common_folder(self, occurrences: Sequence[Occurrence]) -> str:
        folders: list[str] = []
        for occurrence in occurrences:
            paths = occurrence.entry.related_files if occurrence.entry else []
            if occurrence.turn:
                paths = [target for tool, target in occurrence.turn.actions[-1:] if tool in EDITING_TOOLS]
            folders += [posixpath.dirname(self.relative(path)) for path in paths] or [""]
        folder = posixpath.commonpath(folders) if folders and all(folders) else ""
        while folder and f"{folder}/README.md" not in self._offered:
            folder = posixpath.dirname(folder)
        return folder
