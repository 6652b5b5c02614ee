"""Splitting a shell line into its commands. Nothing is run."""

from __future__ import annotations

import re

from nido.formats.shell.command import Command, adjacent_pairs, resolve_path

SPACE_OR_COMMENT = re.compile(r"(?:[ \t\r]|\\\n)*(?:#.*)?")
OPERATOR = re.compile(r"(\d*(?:<<[<-]?|&?>[>&|]?|<&?))(?!\()|&&|\|[|&]?|[;&\n()]|\Z")  # group 1 is a redirection
UNQUOTED_TEXT = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]*""")
QUOTED_TEXT = re.compile(r'[^"`$\\]*')


class ShellLine:
    """A parsed shell line. Parsing raises RecursionError if the line is nested too deeply.

    `commands` holds its commands in order. `proven` holds those that must have succeeded if the whole line did.
    """

    def __init__(self, text: str, cwd: str, prerequisites: set[Command] | None = None, options: str = "") -> None:
        self.text, self._position = text, 0
        self.commands: list[Command] = []
        self._open_heredocs: list[tuple[str, Command]] = []
        self.proven = self._read_sequence(cwd, prerequisites or set(), options, nested=False)

    def _read_sequence(self, cwd: str, given: set[Command], options: str, nested: bool = True) -> set[Command]:
        """Read commands up to the end or a closing bracket, and return those that their success proves.

        Three sets hold what is known to have succeeded: `given` in the whole sequence, `chain` in the current
        run of `&&`, and `pipe` in the current pipeline.
        """
        proven, chain, pipe, previous, operator = given, given, set[Command](), ";", ""
        options = options.replace("errexit", "") if nested else options  # the shell often ignores it there
        while True:
            command = Command(cwd, given if previous == "||" else chain, operator in ("|", "|&"))
            own, operator = self._read_command(command, options)
            if not (own or command.words or command.output_files) and operator == "\n":
                continue
            if command.keyword:
                options = options.replace("errexit", "")
            elif command.words[:1] == ["set"]:
                options = update_shell_options(command.words, options)
            elif command.words[:1] in (["cd"], ["pushd"]):
                cwd = resolve_path(cwd, [*command.operands(), "~"][0])
            pipe = own | pipe if "pipefail" in options else own
            if operator in ("|", "|&"):
                continue
            if previous != "||":
                chain = chain | pipe
            elif command.words[:1] != ["exit"] or command.words[1:] == ["0"]:
                chain = given
            else:
                given = chain
            if own or command.words:
                proven = given if operator == "&" else chain
            if operator not in ("&&", "||"):
                chain = given = proven if "errexit" in options and previous == ";" else given
            pipe, previous = set(), operator if operator in ("&&", "||") else ";"
            if not operator or (nested and operator == ")"):
                return proven

    def _read_command(self, command: Command, options: str) -> tuple[set[Command], str]:
        """Read up to the next operator. Return what this command's success proves, and that operator."""
        own: set[Command] = set()
        while True:
            self._read_match(SPACE_OR_COMMENT)
            operator = OPERATOR.match(self.text, self._position)
            if not operator:
                count = len(self.commands)
                command.words.append(self._read_word(command, options))
                for inner in self.commands[count:]:
                    inner.is_substitution = True
                continue
            self._position = operator.end()
            if operator[0] == "(":
                own = self._read_sequence(command.cwd, command.prerequisites, options)
            elif not operator[1]:
                break
            else:
                self._read_match(SPACE_OR_COMMENT)
                target = self._read_word(command, options)
                if operator[1].endswith("<<<"):
                    command.heredoc += target
                elif "<<" in operator[1]:
                    self._open_heredocs.append((target, command))
                elif ">" in operator[1] and not operator[1].endswith("&"):
                    command.output_files.append(target)
        while operator[0] == "\n" and self._open_heredocs:
            end, reader = self._open_heredocs.pop(0)
            start = self._position
            while self._position < len(self.text) and self._read_until("\n").strip() != end:
                pass
            reader.heredoc = self.text[start : self._position]
        command.unwrap()
        if words := command.words or command.output_files:
            self.commands.append(command)
            own.add(command)
            script = " ".join(words[1:]) if words[0] == "eval" else ""
            if words[0] in ("sh", "bash", "zsh", "dash"):
                scripts = (b for a, b in adjacent_pairs(words) if a[:1] == "-" and a[1:].isalpha() and "c" in a)
                script, options = next(scripts, command.heredoc), update_shell_options(words, "")
            if script:
                own |= self._parse_inner_script(script, command, options)
        return set() if command.keyword == "!" else own, operator[0]

    def _read_word(self, command: Command, options: str) -> str:
        """Read one word and return it without its quotes. Whatever the shell would expand keeps a `$`."""
        word, quoted = "", False
        while True:
            word += self._read_match(QUOTED_TEXT if quoted else UNQUOTED_TEXT)
            start, ahead = self._position, self.text[self._position : self._position + 2]
            self._position += 1
            if ahead[:1] == '"':
                quoted = not quoted
            elif ahead[:1] == "'":
                word += self._read_until("'")
            elif ahead[:1] == "\\":
                word += ahead[1:].strip("\n")
                self._position += 1
            elif ahead == "$'" and not quoted:
                word += self._read_match(re.compile(r"(?s)'(?:\\.|[^'\\])*'?"))[1:-1]
            elif ahead[:1] == "`":
                self._parse_inner_script(self._read_until("`"), command, options)
                word += "$" + self.text[start : self._position]
            elif self.text.startswith("$((", start):
                word += "$" + self._read_until("))")
            elif ahead in ("$(", "<(", ">("):
                self._position += 1
                self._read_sequence(command.cwd, command.prerequisites, options)
                word += "$" + self.text[start + 1 : self._position]
            elif ahead[:1] == "$":
                word += "$"
            else:
                self._position = start
                return word

    def _parse_inner_script(self, script: str, command: Command, options: str) -> set[Command]:
        inner = ShellLine(script, command.cwd, command.prerequisites, options)
        self.commands += inner.commands
        if len(self.commands) > len(self.text):  # each level of `eval $(eval $(...))` doubles the work
            raise RecursionError("The command is nested too deeply.")
        return inner.proven

    def _read_match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self._position)
        self._position = found.end() if found else self._position
        return found[0] if found else ""

    def _read_until(self, end: str) -> str:
        start, stop = self._position, self.text.find(end, self._position)
        self._position = stop + len(end) if stop >= 0 else len(self.text)
        return self.text[start:stop] if stop >= 0 else self.text[start:]


def update_shell_options(words: list[str], options: str) -> str:
    """Return `options` with "pipefail" and "errexit" added or removed, as the flags among the words ask."""
    for flag, value in adjacent_pairs([*words, ""]):
        for name, is_named in (("pipefail", value == "pipefail"), ("errexit", "e" in flag and flag[1:].isalpha())):
            if is_named and flag[:1] in ("-", "+"):
                options = options + name if flag[0] == "-" else options.replace(name, "")
    return options
