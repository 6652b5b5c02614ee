"""A file in `.claude/rules`, which is loaded only for the paths that it names."""

import re
from collections.abc import Iterable

from nido.formats.rulefiles import scope_of, scoped_front_matter
from nido.proposals.destinations.base import ALWAYS_LOADED, Destination
from nido.proposals.remedies import Wording
from nido.repos.tree import Tree

RULES = ".claude/rules"


class ScopedRuleFile(Destination):
    group = "Rule files: loaded for the paths that they name"

    @classmethod
    def matches(cls, path: str) -> bool:
        return path.startswith(f"{RULES}/")

    @classmethod
    def paths_in(cls, tree: Tree) -> list[str]:
        return list(_files_under(tree, RULES))

    @classmethod
    def paths_for_folder(cls, folder: str) -> list[str]:
        return [f"{RULES}/{folder}.md"]

    @property
    def folder(self) -> str:
        return self.path.removeprefix(f"{RULES}/").removesuffix(".md")

    def when_loaded(self, text: str | None) -> str:
        globs = ["the paths that it names"] if text is None else scope_of(text)
        return f"Loaded when the agent reads {', '.join(globs)}." if globs else ALWAYS_LOADED

    def initial_text(self, wording: Wording, plugin_skill: str) -> str:
        return scoped_front_matter([re.sub(r"[\[\]{}()*?!]", r"\\\g<0>", self.folder) + "/**"])


def _files_under(tree: Tree, folder: str) -> Iterable[str]:
    for path in (f"{folder}/{name}" for name in tree.names_in(folder)):
        yield from _files_under(tree, path) if tree.has_folder(path) else [path]
