"""Reading a repository's files as one commit holds them. The working tree is never consulted."""

import posixpath
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from nido.repos.git import Git
from nido.repos.models import SIDE_REF, Repository, Route
from nido.repos.policy import ForbiddenPath

REGULAR, EXECUTABLE, DIRECTORY, _SYMLINK, SUBMODULE = "100644", "100755", "040000", "120000", "160000"
_MAX_LINKS = 8


class TreeItem(NamedTuple):
    """An entry of a git tree: a file, folder, symlink or submodule."""

    mode: str
    object_id: str


@dataclass(frozen=True)
class Tree:
    git: Git
    commit: str | None  # None before the branch's first commit

    @classmethod
    def at_tip(cls, repository: Repository) -> "Tree":
        return cls(repository.git, repository.git.tip(repository.branch))

    @classmethod
    def for_writing(cls, repository: Repository) -> "Tree":
        """Return the tree that the next commit is built on: the open pull request's, or else the branch's."""
        side = repository.git.ref(SIDE_REF) if repository.route == Route.REQUEST else None
        return cls(repository.git, side) if side else cls.at_tip(repository)

    def item(self, path: str) -> TreeItem | None:
        folder, name = posixpath.split(path)
        return self.children(folder).get(name)

    def read(self, path: str) -> bytes | None:
        item = self.item(path)
        return _read_blob(self.git, item.object_id) if item and item.mode.startswith("100") else None

    def has_folder(self, path: str) -> bool:
        item = self.item(path)
        return item is not None and item.mode == DIRECTORY

    def names_in(self, folder: str) -> list[str]:
        return sorted(self.children(folder))

    def directories(self) -> tuple[str, ...]:
        return _list_directories(self.git, self.commit) if self.commit else ()

    def resolve(self, path: str) -> str:
        """Return the path that a write would change, following symlinks and using the repository's letter case."""
        for _ in range(_MAX_LINKS):
            resolved, through_link = self._follow_one_link(path)
            if not through_link:
                return resolved
            if resolved.split("/")[0] in ("", ".."):
                raise ForbiddenPath(f"{path} is a link that leaves the repository.")
            path = resolved
        raise ForbiddenPath(f"{path} is a loop of links.")

    def _follow_one_link(self, path: str) -> tuple[str, bool]:
        walked, remaining = "", path.split("/")
        while remaining:
            name, children = remaining.pop(0), self.children(walked)
            if name not in children:
                name = next((other for other in children if other.lower() == name.lower()), name)
            item = children.get(name)
            if item and item.mode == _SYMLINK:
                target = _read_blob(self.git, item.object_id).decode(errors="replace")
                return posixpath.normpath(posixpath.join(walked, target, *remaining)), True
            walked = posixpath.join(walked, name)
            if item and item.mode == SUBMODULE:
                raise ForbiddenPath(f"{walked} is a submodule, which is another repository.")
            if item and (item.mode == DIRECTORY) != bool(remaining):
                raise ForbiddenPath(f"{walked} is a {'file' if remaining else 'folder'}, so {path} cannot be written.")
        return walked, False

    def children(self, folder: str) -> dict[str, TreeItem]:
        if not folder:
            return _list_folder(self.git, self.commit) if self.commit else {}
        item = self.item(folder)
        return _list_folder(self.git, item.object_id) if item and item.mode == DIRECTORY else {}


# Git objects never change, so these caches cannot go stale.


@lru_cache(maxsize=512)
def _list_folder(git: Git, tree: str) -> dict[str, TreeItem]:
    return {name: TreeItem(mode, object_id) for mode, object_id, name in _ls_tree(git, tree)}


@lru_cache(maxsize=8)
def _list_directories(git: Git, commit: str) -> tuple[str, ...]:
    return tuple(name for mode, _, name in _ls_tree(git, "-r", "-d", commit) if mode == DIRECTORY)


@lru_cache(maxsize=256)
def _read_blob(git: Git, object_id: str) -> bytes:
    return git.run("cat-file", "blob", object_id)


def _ls_tree(git: Git, *arguments: str) -> list[tuple[str, str, str]]:
    rows = [row.split("\t", 1) for row in git.run_text("ls-tree", "-z", *arguments).split("\0") if row]
    return [(fields.split()[0], fields.split()[2], name) for fields, name in rows]
