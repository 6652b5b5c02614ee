"""The path policy: which files Nido may write."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import splitext

from nido.errors import Refusal

_SCRIPT = r"[\w.-]+\.(sh|bash|zsh|py|js|mjs|cjs|ts|mts|rb|pl|php|ps1|bat|cmd)|[\w-]+"
_ALLOWED = re.compile(
    rf"""
      (.+/)?(claude|agents|readme)\.md
    | \.github/copilot-instructions\.md
    | \.claude/(memory|ledger|rules/.+)\.md
    | \.(claude|agents)/skills/[^/]+/skill\.md
    | \.learnings/[^/]+\.md
    | \.claude/(guards|settings)\.json | \.claude/hooks/nido_guard\.py
    | (scripts|\.learnings/heals/.+)/(?!setup\.py|(make|docker|gem|jenkins)file)({_SCRIPT})
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BESIDE_THE_RULES = (".claude/hooks/", ".claude/skills/", ".agents/skills/")
_NEVER = re.compile(
    r"""
      (^|/)( \.env[^/]* | \.git(modules|attributes) | \.(npm|yarn|pypi|net)rc[^/]*
           | [^/]*[.-]lock(file|b|\.(json|ya?ml|toml|hcl))? | npm-shrinkwrap\.json | go\.(mod|sum|work)
           | package\.(json|swift|resolved) | pipfile | environment\.ya?ml
           | pyproject\.toml | setup\.(py|cfg) | (requirements|constraints)[^/]*\.(txt|in)
           | cargo\.toml | gemfile | podfile | composer\.json | deno\.jsonc? | pom\.xml | mix\.exs | pubspec\.yaml
           | [^/]*\.(gemspec|csproj|gradle|gradle\.kts|sbt|cabal) | pnpm-workspace\.yaml
           | \.gitlab-ci\.yml | \.travis\.yml | \.drone\.yml | jenkinsfile | [^/]*-pipelines\.yml | \.?appveyor\.yml )$
    | (^|/)\.(github/(workflows|actions)|(gitea|forgejo)/workflows|gitlab|circleci|buildkite|woodpecker|ci)/
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")
_IGNORED_BY_MACOS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


class ForbiddenPath(Refusal):
    pass


def is_writable(path: str) -> bool:
    try:
        check_writable(path)
    except ForbiddenPath:
        return False
    return True


def check_repairable(path: str, opened: Sequence[str]) -> None:
    """An agent's repair may also write hooks, a skill's own files, and what an admin has opened."""
    _check_plain(path)
    if _NEVER.search(path):
        raise ForbiddenPath(f"{path} is a secret, lock file, manifest or CI file, which Nido never writes.")
    patterns = [pattern + "*" * pattern.endswith("/") for pattern in (*_BESIDE_THE_RULES, *opened)]
    if not _ALLOWED.fullmatch(path) and not any(fnmatchcase(path, pattern) for pattern in patterns):
        raise ForbiddenPath(f"{path} is not among the paths that a repair may write.")


def check_writable(path: str, *, through: str = "") -> None:
    """`through` is the symlink that led here: a rule must not end up in a script, nor a script in a rule."""
    _check_plain(path)
    if not _ALLOWED.fullmatch(path) or splitext(path)[1].lower() != splitext(through or path)[1].lower():
        raise ForbiddenPath(f"{path} is not a rule file that Nido may write.")


def _check_plain(path: str) -> None:
    # Windows drops trailing dots and spaces, which would turn `.git.` into `.git`.
    parts = [part.rstrip(". ").lower() for part in _IGNORED_BY_MACOS.sub("", path).split("/")]
    if _UNSAFE.search(path) or not all(parts) or {".git", "git~1"} & set(parts):
        raise ForbiddenPath(f"{path} is not a plain path inside the repository.")
