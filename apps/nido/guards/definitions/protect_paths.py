"""The form, wording and examples of `protect_paths`."""

import shlex

from nido.guards.definitions.base import Example, Examples, Field, GuardKind, join_words
from nido.guards.hook.events import BEFORE_CALL, EDIT_TOOLS, SHELL_TOOL, Call
from nido.guards.hook.matchers.protect_paths import ProtectPathsMatcher

_AGAINST = ("edits", "commits", "edits and commits")


class ProtectPaths(GuardKind):
    matcher = ProtectPathsMatcher
    label = "Protect paths"
    fields = (
        Field("paths", "Paths", "One a line, as in .gitignore.", required=True),
        Field("against", "Against", "Edits include writes from the shell.", "choice", _AGAINST, required=True),
    )

    def describe_target(self) -> str:
        verbs = [verb for noun, verb in (("edits", "editing"), ("commits", "committing")) if self._is_against(noun)]
        return f"{join_words(verbs)} {self.as_code('paths')}"

    def default_message(self) -> str:
        if self.guard.get("against") == "commits":
            return f"Keep {self.as_code('paths')} out of commits: add the other files by name."
        return f"Leave {self.as_code('paths')} unchanged. Make the change elsewhere, or ask the user."

    def name_words(self) -> str:
        return f"no {self.get_text('against')} {self.get_text('paths')}"

    def build_examples(self) -> Examples:
        paths, exempt = self.example_paths("paths"), self.example_paths("exempt")
        block: list[Example] = []
        allow: list[Example] = [f"cat {shlex.quote(path)}" for path in paths[:1]]
        if self._is_against("edits"):
            block += [*(f"edit: {path}" for path in paths), *(f"echo x > {shlex.quote(path)}" for path in paths[:1])]
            allow += [f"edit: {path}" for path in exempt]
        if self._is_against("commits"):
            block += [[f"edit: {path}", "git add -A"] for path in paths]
            block += [[f"edit: {path}", "git commit -am Work"] for path in paths[:1]]
            allow += [[f"edit: {path}", "git add -A"] for path in exempt]
        return block, allow

    def hook_events(self) -> dict[str, list[str]]:
        return {BEFORE_CALL: [SHELL_TOOL, *EDIT_TOOLS] if self._is_against("edits") else [SHELL_TOOL]}

    def applies_to(self, call: Call) -> bool:
        return call.tool == SHELL_TOOL or (bool(call.edited_paths) and self._is_against("edits"))

    def _is_against(self, noun: str) -> bool:
        return noun in " ".join(self.get_list("against"))
