"""Noting how a project's files stood when a command failed, to tell later what the fix changed."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from nido.formats.redaction import redact
from nido.kit.heal.words import found, has
from nido.kit.project import Project, git

_MOST_FILES = 500
_LARGEST_FILE = 300_000
_PATH = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Marks:
    """What matters of a file. Its content is not kept, since it may be secret."""

    digest: str = ""  # empty for a file that is not there
    hiding: list[str] = field(default_factory=list)
    skipping: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Snapshot:
    commit: str  # stands for every file that `files` lacks
    files: dict[str, Marks]
    is_whole: bool  # whether every file that differed from the commit is in `files`


@dataclass(frozen=True)
class Change:
    path: str
    before: Marks
    after: Marks
    is_involved: bool  # the command runs it, or the failure names it


def take(project: Project, folder: Path, command: str, output: str) -> Snapshot:
    commit = git(project.root, "rev-parse", "--verify", "--quiet", "HEAD").strip()
    unsettled = _unsettled(project, commit)
    paths = {*unsettled[:_MOST_FILES], *_involved(project, folder, command, output)}
    return Snapshot(commit, {path: _marks(_text(project.root / path)) for path in paths}, len(unsettled) <= _MOST_FILES)


def changes(project: Project, snapshot: Snapshot, folder: Path, command: str, output: str) -> list[Change]:
    involved = _involved(project, folder, command, output)
    unsettled = _unsettled(project, snapshot.commit)[:_MOST_FILES]
    changed = []
    for path in sorted({*snapshot.files, *unsettled, *involved}):
        if not (before := snapshot.files.get(path)):
            committed = snapshot.commit and git(project.root, "show", f"{snapshot.commit}:{path}")
            if not committed and not snapshot.is_whole:
                continue  # it may have been there all along
            before = _marks(committed[:_LARGEST_FILE])
        after = _marks(_text(project.root / path))
        if after.digest != before.digest:
            is_recipe = has("recipe", path) and _shares_a_branch((project.root / path).parent, folder)
            changed.append(Change(path, before, after, path in involved or is_recipe or path in output))
    return changed


def _shares_a_branch(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _unsettled(project: Project, commit: str) -> list[str]:
    """The files that differ from the commit; with no commit, all of them."""
    if not project.git_folder:
        return list(islice(_walk(project.root), _MOST_FILES + 1))
    tracked = ("diff", "--name-only", "--no-renames", "-z", commit, "--") if commit else ("ls-files", "-z")
    listed = git(project.root, *tracked) + git(project.root, "ls-files", "-z", "--others", "--exclude-standard")
    return [path for path in listed.split("\0") if path and not has("unread", path)]


def _walk(root: Path) -> Iterator[str]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not has("unread", name))
        yield from (os.path.relpath(Path(folder, name), root) for name in sorted(names) if not has("unread", name))


def _involved(project: Project, folder: Path, command: str, output: str) -> set[str]:
    """The files that the command and its recipes name, those that these name in turn, and those in the output."""
    root = project.root

    def named(text: str, *bases: Path) -> set[str]:
        words = list(dict.fromkeys(_PATH.findall(text)))[:2000]
        names = {name for word in words for name in (word, word.lstrip("/"), word.replace(".", "/") + ".py")}
        paths = {Path(os.path.normpath(base / name)) for base in {folder, root, *bases} for name in names}
        inside = (str(path.relative_to(root)) for path in paths if os.path.isfile(path) and path.is_relative_to(root))
        return {path for path in inside if not has("unread", path)}

    entered = [folder / name for name in re.findall(r"(?:\bcd|-C) +([\w./-]+)", command)]
    recipes = " ".join(path.name for base in [folder, *entered] for path in base.glob("*") if has("recipe", path.name))
    involved, fresh = set[str](), named(f"{command} {recipes}", *entered)
    for _ in range(3):
        involved |= fresh
        texts = ((_text(root / path), (root / path).parent) for path in sorted(fresh)[:20])
        fresh = {path for text, base in texts for path in named(text, base)} - involved
    return involved | named(output[-20_000:], *entered)


def _text(path: Path) -> str:
    try:
        with path.open("rb") if path.is_file() else Path(os.devnull).open("rb") as stream:
            return os.fsdecode(stream.read(4 * _LARGEST_FILE))[:_LARGEST_FILE]
    except OSError:
        return ""


def _marks(text: str) -> Marks:
    digest = text and hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
    if "\0" in text:
        return Marks(digest)

    def lines(name: str) -> list[str]:
        starts = [match.start() for match in found(name, text)[:200]]
        whole = (text[text.rfind("\n", 0, start) + 1 : start + 500].partition("\n")[0][-2000:] for start in starts)
        return [redact(line.strip())[:200] for line in whole if not re.match(r"\s*# (?!type:|noqa|shellcheck)", line)]

    hiding = [line for line in lines("hiding") if not has("tidying", line)]
    return Marks(digest, hiding, lines("skipping"), [match[1] for match in found("test_name", text)])
