"""The hook script that Nido installs in a repository."""

import hashlib
from functools import cache

from nido.guards.assembler import assemble
from nido.guards.definitions import KINDS
from nido.guards.hook import main

# The SHA-256 of each released script, so that a repository that still has one is not reported as changed.
_RELEASED_SCRIPTS = {"0467c1a96f3be1ecc87f7a373053c01c734ad68644406afb4e7e67d6e22ba9b7": "0.1.0"}
_TEMPLATE = '''"""A Claude Code hook that enforces .claude/guards.json. It catches slips, and is no security boundary.

Nido generates this file and overwrites any change to it. Edit guards.json instead. It starts at `main`, at the end.
"""

# Importing pathlib or typing would slow every tool call.
# ruff: noqa: PTH
{modules}


if __name__ == "__main__":
    main(
{matchers}    )
'''


def build_script() -> str:
    """Return the script's text, with the matcher of every kind of guard."""
    return _build_script(tuple((kind.matcher.__module__, kind.matcher.__name__) for kind in KINDS.values()))


def is_nido_script(text: str) -> bool:
    """Return whether this is the current script or a released one, whatever its line endings."""
    text = "".join(f"{line}\n" for line in text.splitlines())
    return text == build_script() or hashlib.sha256(text.encode(errors="replace")).hexdigest() in _RELEASED_SCRIPTS


@cache
def _build_script(matchers: tuple[tuple[str, str], ...]) -> str:
    modules = assemble([*(module for module, _ in matchers), main.__name__])
    return _TEMPLATE.format(modules=modules, matchers="".join(f"        {name},\n" for _, name in matchers))
