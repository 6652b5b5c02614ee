"""The matcher for `require_text`: a command must contain some text, such as a commit trailer."""

from nido.guards.hook.events import Call
from nido.guards.hook.matchers.base import Matcher

# With one of these, git or gh takes its message from a file or another commit, which the hook does not read.
MESSAGE_SOURCE_OPTIONS = ("-F", "--file", "--body-file", "-C", "--reuse-message", "--fixup", "--no-edit")


class RequireTextMatcher(Matcher):
    kind = "require_text"

    def before_call(self, call: Call) -> str:
        for command in call.shell.commands:
            if pattern := self.find_command_pattern(command):
                required, text = self.guard["text"], " ".join([*command.words, command.heredoc])
                reads_stdin = {"-", "--file=-", "/dev/stdin"} & set(command.words)
                has_source = command.matches(*(f"* {option}" for option in MESSAGE_SOURCE_OPTIONS))
                if command.matches("git", "gh") and has_source and not reads_stdin and not required.startswith("-"):
                    continue
                if "$" in text or reads_stdin:  # a variable or a pipe may supply the text
                    text = call.shell.text
                if command.matches("git commit -s", "git commit --signoff"):
                    text += " Signed-off-by: "
                if required not in text:
                    return f"This `{pattern}` lacks `{required}`."
        return ""
