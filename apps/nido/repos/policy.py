"""The path policy: which files Nido may write."""

import re

from nido.repos.errors import Refusal

_ALLOWED = re.compile(
    r"""
      (.+/)?(claude|agents|readme)\.md
    | \.github/copilot-instructions\.md
    | \.claude/(memory|ledger)\.md
    | \.(claude|agents)/skills/[^/]+/skill\.md
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UNSAFE = re.compile(r"[\x00-\x1f\x7f\\:\ud800-\udfff]")


class ForbiddenPath(Refusal):
    pass


def check_writable(path: str) -> None:
    # Windows drops trailing dots and spaces, which would turn `.git.` into `.git`.
    parts = [part.rstrip(". ").lower() for part in path.split("/")]
    if _UNSAFE.search(path) or not all(parts) or {".git", "git~1"} & set(parts):
        raise ForbiddenPath(f"{path} is not a plain path inside the repository.")
    if not _ALLOWED.fullmatch(path):
        raise ForbiddenPath(f"{path} is not a rule file that Nido may write.")
