"""A folder's README.md or CLAUDE.md, for the conventions of one subsystem."""

import posixpath

from nido.proposals.destinations.base import Destination, Pointer
from nido.proposals.destinations.instructions import CLAUDE_MD
from nido.proposals.phrases import phrase
from nido.proposals.remedies import Wording
from nido.repos.tree import Tree


class FolderFile(Destination):
    group = "Folders: loaded when the agent works there"

    @classmethod
    def matches(cls, path: str) -> bool:
        return not path.startswith(".") and path.endswith(("/README.md", f"/{CLAUDE_MD}"))

    @classmethod
    def paths_for_folder(cls, folder: str) -> list[str]:
        return [f"{folder}/README.md", f"{folder}/{CLAUDE_MD}"]

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    def when_loaded(self, text: str | None) -> str:
        if self.path.endswith(CLAUDE_MD):
            return f"Loaded when the agent reads a file in {self.folder}/."
        return f"Read when the agent works in {self.folder}/, through a pointer in the CLAUDE.md beside it."

    def pointer(self, tree: Tree, wording: Wording, plugin_skill: str) -> Pointer | None:
        if self.path.endswith(CLAUDE_MD):
            return None
        name = posixpath.basename(tree.resolve(self.path))
        return Pointer(f"{self.folder}/{CLAUDE_MD}", name, phrase("pointer", wording).format(name))
