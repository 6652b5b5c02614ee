"""Joining Python modules into one script that needs only the standard library."""

import ast
import builtins
import symtable
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

_OLDEST_PYTHON = (3, 9)
_INCLUDED_PACKAGES = ("nido.guards.hook.", "nido.formats.shell.")


class AssemblyError(Exception):
    """A module cannot be made part of the script."""


def assemble(modules: Iterable[str]) -> str:
    """Return the named modules as one source text, each after the modules that it imports."""
    script = _Script()
    for module in modules:
        script.add(module)
    imports = sorted(script.imports - {"from __future__ import annotations"}, key=lambda line: (line[0] == "f", line))
    return "\n\n\n".join(["from __future__ import annotations\n\n" + "\n".join(imports), *script.sections.values()])


class _Script:
    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.sections: dict[str, str] = {}
        self.origins = dict.fromkeys(dir(builtins), "builtins")  # where each top-level name comes from

    def add(self, module: str) -> None:
        if module in self.sections:
            return
        if not (spec := find_spec(module)) or not spec.origin:
            raise AssemblyError(f"There is no module {module}.")
        source = Path(spec.origin).read_text(encoding="utf-8")
        tree = ast.parse(source, spec.origin, feature_version=_OLDEST_PYTHON)
        if not (docstring := ast.get_docstring(tree)):
            raise AssemblyError(f"{module} needs a docstring, which becomes its heading in the script.")
        leading = list(takewhile(lambda node: isinstance(node, ast.Import | ast.ImportFrom), tree.body[1:]))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._add_import(node, f"{module}, line {node.lineno}", is_leading=node in leading)
        for symbol in symtable.symtable(source, spec.origin, "exec").get_symbols():
            if symbol.is_assigned():
                self._claim(symbol.get_name(), module, module)
        body = "\n".join(source.split("\n")[tree.body[len(leading)].end_lineno :]).strip()
        self.sections[module] = f"# ==== {docstring.splitlines()[0]}\n\n\n{body}"

    def _add_import(self, node: ast.Import | ast.ImportFrom, place: str, *, is_leading: bool) -> None:
        source = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if (source or alias.name).partition(".")[0] in sys.stdlib_module_names:
                line = f"from {source} import {ast.unparse(alias)}" if source else f"import {ast.unparse(alias)}"
                if is_leading:
                    self._claim(alias.asname or alias.name, f"`{line}`", place)
                    self.imports.add(line)
            elif not (source or alias.name).startswith(_INCLUDED_PACKAGES):
                raise AssemblyError(f"{place}: {source or alias.name} is not in the standard library or the hook.")
            else:
                self.add(source or alias.name)
                if not is_leading or alias.asname or self.origins.get(alias.name) != source:
                    raise AssemblyError(f"{place}: write `from MODULE import NAME` at the top, without `as`.")

    def _claim(self, name: str, origin: str, place: str) -> None:
        if self.origins.setdefault(name, origin) != origin:
            raise AssemblyError(f"{place}: the name {name} is already taken by {self.origins[name]}.")
