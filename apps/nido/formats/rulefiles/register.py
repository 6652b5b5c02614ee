"""Every rule that binds an agent in a repository, and which files Claude Code loads into every conversation."""

import posixpath
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from nido.formats.encoding import decode
from nido.formats.rulefiles.frontmatter import is_manual, scope_of, skill_name_and_description
from nido.formats.rulefiles.loading import Size, estimate_context_tokens, imports_in, size_of
from nido.formats.rulefiles.outline import rules_in
from nido.formats.rulefiles.settings import settings_in

Read = Callable[[str], bytes | None]
Kind = Literal["instruction", "skill", "hook", "permission"]

_MAX_IMPORT_DEPTH = 4
_SETTINGS, _COPILOT = ".claude/settings.json", ".github/copilot-instructions.md"
_INSTRUCTION_FILE = re.compile(r"(?:^|/)(?:CLAUDE|AGENTS)\.md\Z")
_RULES = re.compile(r"(?:^|/)\.claude/rules/.+\.md\Z")
_SKILL = re.compile(r"(?:^|/)\.(?:claude|agents)/skills/([^/]+)/SKILL\.md\Z")
_README = re.compile(r"(?<![\w/.-])(?:\./)?README\.md", re.ASCII)
_PROSE = ("", ".md", ".mdx", ".mdc", ".markdown", ".txt", ".rst")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class ParsedGuardrail:
    path: str
    line: int
    kind: Kind
    text: str
    always_loaded: bool  # by Claude Code
    details: tuple[str, ...] = ()


def may_hold_rules(path: str) -> bool:
    """Say whether the path is a known rule file. Imported files and READMEs are found through what points to them."""
    return path in (_SETTINGS, _COPILOT) or any(pattern.search(path) for pattern in (_INSTRUCTION_FILE, _RULES, _SKILL))


def find_guardrails(read: Read, paths: Iterable[str]) -> list[ParsedGuardrail]:
    """Return every guardrail in the files, in order of path and line."""
    files = _Files(read, paths)
    always = files.always_loaded_paths()
    reached = files.with_imports(path for path in files.listed if _INSTRUCTION_FILE.search(path) or _RULES.search(path))
    found = []
    for path in sorted({*files.listed, *always, *reached, *files.readmes()}):
        if path == _SETTINGS:
            for line, what, text in settings_in(files.text(path)):
                found.append(ParsedGuardrail(path, line, what, _UNSTORABLE.sub("\ufffd", text), False))
        elif _is_prose(path):
            kind: Kind = "skill" if _SKILL.search(path) else "instruction"
            rules = rules_in(files.text(path))
            found += [ParsedGuardrail(path, rule.line, kind, rule.text, path in always, rule.details) for rule in rules]
    return found


def always_loaded(read: Read, paths: Iterable[str]) -> dict[str, Size]:
    """Return the size of each file that Claude Code loads into every conversation."""
    files = _Files(read, paths)
    sizes = {path: size_of(files.text(path)) for path in files.always_loaded_paths()}
    # Claude Code sees a skill in .agents only through a link in .claude.
    for folder in sorted({skill[1] for path in files.listed if (skill := _SKILL.search(path))}):
        path = files.resolve_link(f".claude/skills/{folder}/SKILL.md")
        if (document := files.text(path)) and not is_manual(document):
            name, description = skill_name_and_description(document)
            sizes.setdefault(path, Size(1, estimate_context_tokens(f"{name or folder}: {description}")))
    return sizes


def _is_prose(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in _PROSE


class _Files:
    def __init__(self, read: Read, paths: Iterable[str]) -> None:
        self.read = cache(read)
        self.listed = dict.fromkeys(sorted(filter(may_hold_rules, paths)))

    def text(self, path: str) -> str:
        text = decode(self.read(path) or b"")
        return "" if "\0" in text else text

    def resolve_link(self, path: str) -> str:
        """Return the listed file that a rule file links to, or else the path itself."""
        if path in self.listed or not may_hold_rules(path) or (data := self.read(path)) is None:
            return path
        return next((other for other in self.listed if self.read(other) == data), path)

    def always_loaded_paths(self) -> list[str]:
        own = [path for path in ("CLAUDE.md", ".claude/CLAUDE.md") if self.read(path) is not None]
        rules = [path for path in self.listed if _RULES.match(path)]
        unscoped = [path for path in rules if not scope_of(self.text(path))]
        return self.with_imports([*map(self.resolve_link, own or ["AGENTS.md"]), *unscoped])

    def with_imports(self, roots: Iterable[str]) -> list[str]:
        # Breadth first, so that a file counts by its shortest chain.
        hops = dict.fromkeys(roots, 0)
        waiting = deque(hops)
        while waiting:
            path = waiting.popleft()
            for name in imports_in(self.text(path)) if hops[path] < _MAX_IMPORT_DEPTH and _is_prose(path) else []:
                target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
                is_outside = name.startswith(("/", "~")) or target.partition("/")[0] in (".", "..")
                if not is_outside and (target := self.resolve_link(target)) not in hops:
                    hops[target] = hops[path] + 1
                    waiting.append(target)
        return [path for path in hops if self.text(path)]

    def readmes(self) -> list[str]:
        folders = {posixpath.dirname(path) for path in self.listed if _INSTRUCTION_FILE.search(path)}
        pointing = [folder for folder in folders if _README.search(self.text(posixpath.join(folder, "CLAUDE.md")))]
        return [posixpath.join(folder, "README.md") for folder in pointing]
