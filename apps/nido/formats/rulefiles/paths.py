"""Finding the paths that a rule names. Doubtful ones are left out, since a wrong path could retire a good rule."""

import re

from nido.formats.rulefiles.blocks import CODE_SPAN

_FILE = re.compile(
    r""".\.(?:md|mdx|rst|txt|py|pyi|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kt|swift|cs|cc|cpp|c|dart|exs?|lua|sh|ps1
    |sql|proto|prisma|graphql|tf|jsonc?|ya?ml|toml|ini|cfg|xml|html|s?css|csv|lock)$|^(?:Makefile|Dockerfile)$""",
    re.VERBOSE,
)
_PATH = re.compile(r"[\w.][\w.-]*(?:/[\w.][\w.-]*)*/?")
_LINK = re.compile(r"\[[^\[\]]*\]\(([^()\s#]*)[^()]*\)")
_WORD = re.compile(r"[!-~]+")
_PLACEHOLDER = re.compile(
    r"""path/to|\.\.|(?<![a-z])(?:foo|bar|baz|xxx+|xyz|yyyy\w*|nnn+|vx|your|my|some|example)(?![a-z])
    |(?-i:(?:My|Your|Foo)[A-Z])|(?:component|feature|module|file|skill|package|project|service)[_-]?name|(?<![a-z])name/""",
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_OTHER_NAMES = re.compile(r"\b(?:branch|prefix|label|import|package)|ブランチ|分支", re.IGNORECASE)
_EXAMPLE = re.compile(r"(?:\be\.g\.|\bfor example|\bsuch as|例えば|例如|例[:：]).*", re.IGNORECASE)
_ROOTS = set("src app apps lib packages crates cmd internal pkg tests docs scripts tools .github .claude".split())
_BRANCHES = set("origin upstream refs feature feat fix bugfix hotfix chore release refactor claude codex".split())
# Absent from the repository by design.
_UNTRACKED = set(
    """node_modules dist build out target coverage vendor tmp temp logs venv .venv .git .next .cache __pycache__
    worktrees .worktrees .idea settings.local.json CLAUDE.local.md""".split()
)


def paths_mentioned(text: str) -> list[str]:
    """Return the paths in a rule, without a leading "./" or a closing "/". A bare file name is not a path."""
    text = _LINK.sub(r" `\1 ` ", _EXAMPLE.sub("", " ".join(text.split())))
    files_only = bool(_ABOUT_OTHER_NAMES.search(CODE_SPAN.sub(" ", text)))
    found = [name for code in CODE_SPAN.finditer(text) if _is_path(name := code[0].strip("` "), files_only)]
    # In prose a slash also means "or", so a path must start where source is kept.
    words = [word.lstrip("(\"'").rstrip(".,;:!)\"'") for word in _WORD.findall(CODE_SPAN.sub(" ", text))]
    found += [
        word
        for word in words
        if word.removeprefix("./").partition("/")[0] in _ROOTS and _is_path(word, files_only or word[-1] != "/")
    ]
    return list(dict.fromkeys(path.removeprefix("./").rstrip("/") for path in found))


def _is_path(name: str, files_only: bool) -> bool:
    path = name.removeprefix("./")
    if "/" not in path or not _PATH.fullmatch(path) or _PLACEHOLDER.search(path):
        return False
    *folders, last = parts = path.rstrip("/").split("/")
    if parts[0] in _BRANCHES or _UNTRACKED.intersection(parts) or any("." in folder[1:] for folder in folders):
        return False
    if folders and _FILE.search(last):
        return True
    return not files_only and "." not in last[1:] and (parts[0] in _ROOTS or (bool(folders) and path.endswith("/")))
