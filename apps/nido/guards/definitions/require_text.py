"""The form, wording and examples of `require_text`."""

import shlex

from nido.formats.transcripts.arguments import MAX_COMMAND
from nido.guards.definitions.base import COMMANDS, UNLESS, Examples, Field, GuardKind
from nido.guards.hook.events import SHELL_TOOL, Call
from nido.guards.hook.matchers.require_text import RequireTextMatcher


class RequireText(GuardKind):
    matcher = RequireTextMatcher
    label = "Require text in a command"
    fields = (COMMANDS, Field("text", "Text", "Such as a commit trailer or an option.", "text", required=True), UNLESS)

    def describe_target(self) -> str:
        return f"{self.commands_as_code()} without {self.as_code('text')}"

    def default_message(self) -> str:
        return f"Run {self.commands_as_code()} again with {self.as_code('text')} in it."

    def name_words(self) -> str:
        return f"{self.get_text('commands')} with {self.get_text('text')}"

    def build_examples(self) -> Examples:
        commands, text = self.example_values("commands"), self.get_text("text")
        option = "" if text.startswith("-") else "-m "
        allow = [f"{command} {option if command == 'git commit' else ''}{shlex.quote(text)}" for command in commands]
        return [*commands], [*allow, *self.example_values("unless")]

    def find_error(self) -> str:
        return self.find_command_error("commands")

    def applies_to(self, call: Call) -> bool:
        # A long command is stored shortened, and the text may have been in the lost part.
        return call.tool == SHELL_TOOL and len(call.shell.text) < MAX_COMMAND
