"""Reading the word lists, prompts and templates that are shipped beside the code."""

import tomllib
from pathlib import Path
from typing import Any


def read_text(module_file: str, name: str) -> str:
    """Return the text of the file `name` in a module's folder. Callers pass `__file__`."""
    return (Path(module_file).parent / name).read_text(encoding="utf-8")


def read_toml(module_file: str, name: str) -> dict[str, Any]:
    """Return the parsed TOML file `name` in a module's folder."""
    return tomllib.loads(read_text(module_file, name))
