"""A Claude Code hook that enforces .claude/guards.json. It catches slips, and is no security boundary."""

# Importing pathlib or typing would slow every tool call.
# ruff: noqa: PTH103, PTH109, PTH118, PTH119, PTH120, PTH123
from __future__ import annotations

import fcntl
import json
import os
import re
import sys
from fnmatch import fnmatchcase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]

GUARDS = ".claude/guards.json"
EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
OPENINGS = {"block": "Blocked by hook", "ask": "Held by hook", "warn": "Warning from hook"}
UNRUN, FAILED, HIDDEN = "has not run since the last edit", "failed", "ran with its exit status hidden"
KEYWORDS = ("!", "{", "if", "then", "elif", "else", "while", "until", "do")
# Programs that run another one, each with its short options that take a value.
WRAPPERS = {"sudo": "ughpC", "env": "uC", "time": "fo", "timeout": "sk", "xargs": "InPLsdEa", "nice": "n"}
WRAPPERS |= dict.fromkeys(("nohup", "command", "exec"), "")
MANY_TARGETS = ("make", "just", "task", "rake", "mvn", "mvnw", "gradle", "gradlew")
# What may stand before a check, or in it, and leave it the same check.
LAUNCHERS = r"^(?:(?:python[\d.]* -m|(?:uv|poetry|pipenv) run|\w+ exec|npx|bunx|uvx)(?: --\S+)* )+"
OPTIONAL_RUN = r"^(npm|pnpm|yarn|mise) run "
IDLE = ("--version", "--help", "-h", "--collect-only", "--co", "--list", "-list", "--listTests", "--dry-run")
MESSAGE_ELSEWHERE = ("-F", "--file", "--body-file", "-C", "--reuse-message", "--fixup", "--no-edit")
GAP = re.compile(r"(?:[ \t\r]|\\\n)*(?:#.*)?")
SYMBOL = re.compile(r"(\d*(?:<<[<-]?|&?>[>&|]?|<&?))(?!\()|&&|\|[|&]?|[;&\n()]|\Z")
PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]*""")
QUOTED = re.compile(r'[^"`$\\]*')


class Command:
    """One simple command of a shell line."""

    def __init__(self, cwd: str, after: set[Command]) -> None:
        self.cwd = cwd
        self.after = after  # it only runs if these have succeeded
        self.words: list[str] = []
        self.wrapped: list[list[str]] = []  # its words before each wrapper was taken off
        self.outputs: list[str] = []
        self.heredoc = self.keyword = ""

    def unwrap(self) -> None:
        words = self.words
        self.keyword = words[0] if words and words[0] in KEYWORDS else ""
        while words:
            if words[0] in KEYWORDS or ("=" in words[0] and words[0].partition("=")[0].isidentifier()):
                del words[0]
                continue
            program = words[0] = os.path.basename(words[0])
            if program not in WRAPPERS or words[:2] in (["command", "-v"], ["command", "-V"]):
                break
            self.wrapped.append(words[:])
            del words[0]
            while words and words[0].startswith("-"):
                del words[: 2 if len(words[0]) == 2 and words[0][1] in WRAPPERS[program] else 1]
            if program == "timeout":
                del words[:1]
        while len(words) > 2 and words[0] == "git" and words[1].startswith("-"):
            if words[1] == "-C":
                self.cwd = resolve(self.cwd, words[2])
            del words[1 : 3 if words[1] in ("-C", "-c", "--git-dir", "--work-tree") else 2]

    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]

    def runs(self, *patterns: str) -> bool:
        return any(fits(words, pattern.split()) for pattern in patterns for words in (*self.wrapped, self.words))

    def performs(self, check: str) -> bool:
        """In any usual spelling, and not just to print help or a plan."""
        if not self.runs(check) and not fits(bare(" ".join(self.words)), bare(check)):
            return False
        return not self.runs("make -n", "just -n") and (set(self.words) - set(check.split())).isdisjoint(IDLE)

    def copies(self, project: Project) -> list[str]:
        """What cp and its like write. Into a folder, each file goes under its own name."""
        program, words = self.words[0], [part for word in self.words for part in word.split("=", word[:2] == "--")]
        flags = [] if program == "rsync" else [w for w in words if re.fullmatch("-[a-z]*t|--target-directory", w)]
        files = [b for a, b in pairs(words) if b[:1] != "-" and a not in (*flags, "--exclude")][program == "git" :]
        target = next((b for a, b in pairs(words) if a in flags), "") or (files.pop() if files else "$")
        moved = files if program in ("mv", "git") else []
        if flags or os.path.basename(target) in ("", ".", "..") or project.has(resolve(self.cwd, target) + "/"):
            names = [os.path.basename(file if program == "rsync" else file.rstrip("/")) for file in files]
            return moved + [os.path.join(target, "" if "$" in name else name) for name in names or [""]]
        return [*moved, target]

    def written(self, project: Project) -> list[str]:
        program, files = "".join(self.words[:1]), self.operands()
        if program in ("sed", "perl") and any(re.match(r"-[\dEalnprsuwz]*i|--in-place", w) for w in self.words):
            scripts = [b for a, b in pairs(self.words) if a == "-e"] or files[:1]
            files = [file for file in files if file not in scripts]
        elif program in ("cp", "mv", "ln", "install", "rsync") or self.words[:2] == ["git", "mv"]:
            files = self.copies(project)
        elif self.words[:2] == ["git", "rm"] and "--cached" not in self.words:
            files = files[1:]
        elif program == "dd":
            files = [file[3:] for file in files if file.startswith("of=")]
        elif program not in ("tee", "rm", "touch", "truncate"):
            files = []
        return [path for file in files + self.outputs if "$" not in (path := resolve(self.cwd, file))]


class Shell:
    """A shell line's commands in order, and those that must have succeeded if the line as a whole did."""

    def __init__(self, text: str, cwd: str, after: set[Command] | None = None, options: str = "") -> None:
        self.text, self.at = text, 0
        self.commands: list[Command] = []
        self.heredocs: list[tuple[str, Command]] = []
        self.proven = self.sequence(cwd, after or set(), options, nested=False)

    def sequence(self, cwd: str, given: set[Command], options: str, nested: bool = True) -> set[Command]:
        """What is known to have succeeded: `given` for the whole sequence, `chain` in a run of &&, `pipe` in a pipe."""
        proven, chain, pipe, before = given, given, set[Command](), ";"
        options = options.replace("errexit", "") if nested else options  # the shell often ignores it there
        while True:
            command = Command(cwd, given if before == "||" else chain)
            own, operator = self.command(command, options)
            if not (own or command.words or command.outputs) and operator == "\n":
                continue
            if command.keyword:
                options = options.replace("errexit", "")
            elif command.words[:1] == ["set"]:
                options = shell_options(command.words, options)
            elif command.words[:1] in (["cd"], ["pushd"]):
                cwd = resolve(cwd, [*command.operands(), "~"][0])
            pipe = own | pipe if "pipefail" in options else own
            if operator in ("|", "|&"):
                continue
            if before != "||":
                chain = chain | pipe
            elif command.words[:1] != ["exit"] or command.words[1:] == ["0"]:
                chain = given
            else:
                given = chain
            if own or command.words:
                proven = given if operator == "&" else chain
            if operator not in ("&&", "||"):
                chain = given = proven if "errexit" in options and before == ";" else given
            pipe, before = set(), operator if operator in ("&&", "||") else ";"
            if not operator or (nested and operator == ")"):
                return proven

    def command(self, command: Command, options: str) -> tuple[set[Command], str]:
        """Reads up to the next operator. Returns what this command's success proves, and that operator."""
        own: set[Command] = set()
        while True:
            self.take(GAP)
            symbol = SYMBOL.match(self.text, self.at)
            if not symbol:
                command.words.append(self.word(command, options))
                continue
            self.at = symbol.end()
            if symbol[0] == "(":
                own = self.sequence(command.cwd, command.after, options)
            elif not symbol[1]:
                break
            else:
                self.take(GAP)
                target = self.word(command, options)
                if symbol[1].endswith("<<<"):
                    command.heredoc += target
                elif "<<" in symbol[1]:
                    self.heredocs.append((target, command))
                elif ">" in symbol[1] and not symbol[1].endswith("&"):
                    command.outputs.append(target)
        while symbol[0] == "\n" and self.heredocs:
            end, reader = self.heredocs.pop(0)
            start = self.at
            while self.at < len(self.text) and self.until("\n").strip() != end:
                pass
            reader.heredoc = self.text[start : self.at]
        command.unwrap()
        if words := command.words or command.outputs:
            self.commands.append(command)
            own.add(command)
            script = " ".join(words[1:]) if words[0] == "eval" else ""
            if words[0] in ("sh", "bash", "zsh", "dash"):
                scripts = (b for a, b in pairs(words) if a[:1] == "-" and a[1:].isalpha() and "c" in a)
                script, options = next(scripts, command.heredoc), shell_options(words, "")
            if script:
                own |= self.inner(script, command, options)
        return set() if command.keyword == "!" else own, symbol[0]

    def word(self, command: Command, options: str) -> str:
        word, quoted = "", False
        while True:
            word += self.take(QUOTED if quoted else PLAIN)
            start, ahead = self.at, self.text[self.at : self.at + 2]
            self.at += 1
            if ahead[:1] == '"':
                quoted = not quoted
            elif ahead[:1] == "'":
                word += self.until("'")
            elif ahead[:1] == "\\":
                word, self.at = word + ahead[1:].strip("\n"), self.at + 1
            elif ahead == "$'" and not quoted:
                word += self.take(re.compile(r"(?s)'(?:\\.|[^'\\])*'?"))[1:-1]
            elif ahead[:1] == "`":
                self.inner(self.until("`"), command, options)
                word += "$" + self.text[start : self.at]
            elif self.text.startswith("$((", start):
                word += "$" + self.until("))")
            elif ahead in ("$(", "<(", ">("):
                self.at += 1
                self.sequence(command.cwd, command.after, options)
                word += "$" + self.text[start + 1 : self.at]
            elif ahead[:1] == "$":
                word += "$"
            else:
                self.at = start
                return word

    def inner(self, script: str, command: Command, options: str) -> set[Command]:
        shell = Shell(script, command.cwd, command.after, options)
        self.commands += shell.commands
        return shell.proven

    def take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def until(self, end: str) -> str:
        start, stop = self.at, self.text.find(end, self.at)
        self.at = stop + len(end) if stop >= 0 else len(self.text)
        return self.text[start:stop] if stop >= 0 else self.text[start:]


def pairs(words: list[str]) -> list[tuple[str, str]]:
    return [(words[index - 1], words[index]) for index in range(1, len(words))]


def shell_options(words: list[str], options: str) -> str:
    for flag, value in pairs([*words, ""]):
        for name, named in (("pipefail", value == "pipefail"), ("errexit", "e" in flag and flag[1:].isalpha())):
            if named and flag[:1] in ("-", "+"):
                options = options + name if flag[0] == "-" else options.replace(name, "")
    return options


def resolve(cwd: str, path: str) -> str:
    return os.path.normpath(os.path.join(cwd, os.path.expanduser(path)))


def like(word: str, pattern: str) -> bool:
    return word == pattern or ("*" in pattern and fnmatchcase(word, pattern))


def bare(check: str) -> list[str]:
    return re.sub(OPTIONAL_RUN, r"\1 ", re.sub(LAUNCHERS, "", check)).split()


def fits(words: list[str], pattern: list[str]) -> bool:
    """The program and its subcommand, then the other operands in order, and the options anywhere."""
    if not words or not pattern or not like(words[0], os.path.basename(pattern[0])):
        return False
    letters = {letter for word in words if word[:1] == "-" and word[1:].isalpha() and len(word) < 6 for letter in word}
    for option in (word for word in pattern if word.startswith("-")):
        clustered = len(option) < 5 and option[1:].isalpha() and set(option) <= letters
        if not clustered and not any(like(w, option) or w.startswith(option + "=") for w in words):
            return False
    wanted, began = [word for word in pattern[1:] if not word.startswith("-")], words[0] in MANY_TARGETS
    for previous, word in pairs(words):
        if wanted and not word.startswith("-"):
            if like(word, wanted[0]):
                wanted, began = wanted[1:], True
            elif not began and not previous.startswith("-"):
                return False
    return not wanted


def covers(globs: list[str], path: str | None) -> bool:
    """As in .gitignore: a name with no slash matches at any depth, and a folder covers all that it holds."""
    for glob in globs if path else ():
        stem = re.escape(glob.removeprefix("./").removesuffix("/**").strip("/"))
        stem = stem.replace(r"\*\*/", "(?:.+/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
        if re.match(("" if "/" in glob.rstrip("/") else "(?:.+/)?") + stem + "(?:/|$)", path or ""):
            return True
    return False


class Project:
    """All that guards ask about the disk."""

    def relative(self, path: str) -> str | None:
        """None outside the project. Each worktree has its own copy of the guards, and so is a root."""
        root = self.holder(path, GUARDS)
        return os.path.relpath(path, root) if root else None

    def branch(self, cwd: str) -> str:
        git = os.path.join(self.holder(cwd, ".git") or cwd, ".git")
        try:
            if os.path.isfile(git):
                with open(git, encoding="utf-8") as pointer:
                    git = resolve(os.path.dirname(git), pointer.read().removeprefix("gitdir:").strip())
            with open(os.path.join(git, "HEAD"), encoding="utf-8") as head:
                return head.read().strip().partition("refs/heads/")[2]
        except OSError:
            return ""

    def changes(self, cwd: str) -> list[tuple[str, str]]:
        """Git's two status letters, and the path, for each changed file."""
        if not (root := self.holder(cwd, ".git")):
            return []
        reading, writing = os.pipe()  # quicker than importing subprocess
        git = ["git", "-C", root, "--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames"]
        child = os.posix_spawnp("git", git, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writing, 1)])
        os.close(writing)
        with open(reading, "rb") as output:
            entries = os.fsdecode(output.read()).split("\0")[:-1]
        os.waitpid(child, 0)
        return [(entry[:2], os.path.join(root, entry[3:])) for entry in entries]

    def has(self, path: str) -> bool:
        return os.path.exists(path)

    def holder(self, path: str, name: str) -> str:
        while not self.has(os.path.join(path, name)):
            if path == (path := os.path.dirname(path)):
                return ""
        return path


class Call:
    def __init__(self, tool: str, arguments: Json, cwd: str) -> None:
        self.tool, self.arguments = tool, arguments
        self.shell = Shell(str(arguments.get("command", "")) if tool == "Bash" else "", cwd)
        path = arguments.get("file_path") or arguments.get("notebook_path")
        self.path = resolve(cwd, str(path)) if path else ""
        self.edited = [self.path] if path and tool in EDITORS else []


def listed(guard: Json, field: str, required: bool = False) -> list[str]:
    value = guard.get(field) or []
    value = [value] if isinstance(value, str) else value
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value) or (required and not value):
        raise ValueError(f'"{field}" must be a list of strings')
    return value


def guarded(guard: Json, paths: list[str], project: Project) -> list[str]:
    """Those of the paths that are in the project, named by the guard and not exempt."""
    inside = [path for path in map(project.relative, paths) if path]
    return [p for p in inside if covers(listed(guard, "paths") or ["*"], p) and not covers(listed(guard, "exempt"), p)]


def targeted(guard: Json, command: Command, project: Project) -> str:
    """The guard's pattern that this command matches, unless it runs in an exempt folder or only on exempt paths."""
    pattern = next((pattern for pattern in listed(guard, "commands", True) if command.runs(pattern)), "")
    if not pattern or command.runs(*listed(guard, "unless")):
        return ""
    exempt = listed(guard, "exempt")
    paths = [resolve(command.cwd, word) for word in command.operands() if word not in pattern.split()]
    return "" if all(covers(exempt, project.relative(path)) for path in paths or [command.cwd]) else pattern


def forbid_command(guard: Json, call: Call, project: Project, memory: Json) -> str:
    branches, switched = listed(guard, "branches"), ""
    for command in call.shell.commands:
        if pattern := targeted(guard, command, project):
            if not branches:
                return f"This runs `{pattern}`."
            branch = switched or project.branch(command.cwd)
            if project.relative(command.cwd) and any(like(branch, name) for name in branches):
                return f"This runs `{pattern}` on the branch {branch}."
        names = command.operands()[1:] or ["-"]  # the branch before, which is another one
        if command.runs("git switch", "git checkout -b", "git checkout -B"):
            switched = names[0]
        elif command.runs("git checkout") and len(names) == 1 and "--" not in command.words[:-1]:
            switched = switched if project.has(resolve(command.cwd, names[0])) else names[0]  # it may name a file
    return ""


def among(path: str, names: list[str]) -> bool:
    return any(like(path, name) or path.startswith(name + "/") for name in names)


def protect_paths(guard: Json, call: Call, project: Project, memory: Json) -> str:
    listed(guard, "paths", True)
    if "edits" in guard["against"]:
        written = call.edited + [path for command in call.shell.commands for path in command.written(project)]
        if paths := guarded(guard, written, project):
            return f"This changes {paths[0]}."
    for command in call.shell.commands if "commits" in guard["against"] else ():
        if not (adding := command.runs("git add")) and not command.runs("git commit"):
            continue
        specs = [re.split(r"^:(?:[!^]|\(exclude\))", word) for word in command.operands()[1:]]
        left_out = [resolve(command.cwd, spec[1]) for spec in specs if spec[1:]]
        named = [resolve(command.cwd, spec[0]) for spec in specs if not spec[1:]]
        everything = not named and (bool(left_out) or command.runs("git add -A", "git add --all"))
        tracked = command.runs("git commit -a", "git commit --all") or (not specs and command.runs("git add -u"))
        taken = [path for path in named if "*" not in path] if command.runs("git add -f", "git add --force") else []
        for status, path in project.changes(command.cwd):
            chosen = (everything or among(path, named)) and not among(path, left_out)
            staged = not adding and status[0] not in " ?"
            if "D" not in status and (staged or (chosen and adding) or ((chosen or tracked) and status != "??")):
                taken.append(path)
        if paths := guarded(guard, taken, project):
            return f"This would commit {paths[0]}. If it is staged, unstage it first, in a call of its own."
    return ""


def require_text(guard: Json, call: Call, project: Project, memory: Json) -> str:
    for command in call.shell.commands:
        if pattern := targeted(guard, command, project):
            text = " ".join([*command.words, command.heredoc])
            piped = {"-", "--file=-", "/dev/stdin"} & set(command.words)
            unseen = command.runs("git", "gh") and command.runs(*(f"* {option}" for option in MESSAGE_ELSEWHERE))
            if unseen and not piped and not guard["text"].startswith("-"):
                continue
            if "$" in text or piped:  # a variable or a pipe may bring it
                text = call.shell.text
            if command.runs("git commit -s", "git commit --signoff"):
                text += " Signed-off-by: "
            if guard["text"] not in text:
                return f"This `{pattern}` lacks `{guard['text']}`."
    return ""


def require_argument(guard: Json, call: Call, project: Project, memory: Json) -> str:
    if not like(call.tool, guard["tool"]) or (
        call.path and covers(listed(guard, "exempt"), project.relative(call.path))
    ):
        return ""
    if guard.get("commands") and not any(targeted(guard, command, project) for command in call.shell.commands):
        return ""
    name, values = guard["argument"], listed(guard, "values")
    if (value := call.arguments.get(name)) in (None, "", []):
        return "" if guard.get("if_missing") == "allow" else f"This call has no `{name}`."
    shown = value if isinstance(value, str) else json.dumps(value)
    within = not values or any(like(shown, allowed) for allowed in values)
    if "minimum" in guard or "maximum" in guard:
        number = float(shown) if re.fullmatch(r"-?\d+(\.\d+)?", shown) else float("nan")
        within = within and guard.get("minimum", number) <= number <= guard.get("maximum", number)
    return "" if within else f"This call's `{name}` is {shown[:80]}."


def still_owed(
    guard: Json, memory: Json, commands: list[Command], proven: set[Command], project: Project, otherwise: str = HIDDEN
) -> Json:
    """What is remembered after these commands: the checks that have yet to pass, each with the reason."""
    checks = listed(guard, "checks", True)
    memory = {**memory, "owed": {check: why for check, why in memory.get("owed", {}).items() if check in checks}}
    for command in commands:
        if guarded(guard, command.written(project), project):
            memory = {"owed": dict.fromkeys(checks, UNRUN)}
        for check in list(memory["owed"]):
            if any(map(command.performs, check.split(" or "))) and project.relative(command.cwd):
                memory["owed"][check] = otherwise
                if command in proven:
                    del memory["owed"][check]
    return memory


def after_call(guard: Json, call: Call, project: Project, memory: Json, failed: bool, unfinished: bool) -> Json:
    if not failed and guarded(guard, call.edited, project):
        return {"owed": dict.fromkeys(listed(guard, "checks", True), UNRUN)}
    proven = set() if failed or unfinished else call.shell.proven
    return still_owed(guard, memory, call.shell.commands, proven, project, FAILED if failed else HIDDEN)


def gates(guard: Json, command: Command) -> bool:
    return any(step in guard["before"] and command.runs(f"git {step}") for step in ("commit", "push"))


def require_check(guard: Json, call: Call, project: Project, memory: Json) -> str:
    listed(guard, "checks", True)
    for index, command in enumerate(call.shell.commands):
        if gates(guard, command) and project.relative(command.cwd):
            earlier = call.shell.commands[:index]
            if reason := debts(still_owed(guard, memory, earlier, command.after, project)):
                return reason
    return ""


def at_end_of_turn(guard: Json, memory: Json) -> str:
    """Speaks once for each round of edits, so that a later question can be answered in peace."""
    if guard["kind"] != "require_check" or "end of turn" not in guard["before"] or memory.get("reminded"):
        return ""
    memory["reminded"] = True
    return debts(still_owed(guard, memory, [], set(), Project()))


def debts(memory: Json) -> str:
    owed = memory.get("owed", {})
    reason = " ".join(f"`{check.split(' or ')[0]}` {why}." for check, why in owed.items())
    if HIDDEN in owed.values():
        reason += " Run it in the foreground with no `;` or `||` after it, and put `set -o pipefail;` before a pipe."
    return reason and reason + " If it cannot pass, stop and tell the user why."


KINDS: dict[str, Callable[[Json, Call, Project, Json], str]] = {
    kind.__name__: kind for kind in (forbid_command, protect_paths, require_text, require_argument, require_check)
}


def answer(event: Json, guards: list[Json], state: Json) -> Json:
    moment, project = event["hook_event_name"], Project()
    call = Call(event.get("tool_name", ""), event.get("tool_input") or {}, event.get("cwd") or os.getcwd())
    said: dict[str, list[str]] = {action: [] for action in OPENINGS}
    notices = []
    for number, guard in enumerate(guards, 1):
        try:
            name, action, kind, reason = guard["name"], guard["action"], KINDS[guard["kind"]], ""
            memory = state.setdefault(name, {})
            if moment == "PreToolUse":
                reason = kind(guard, call, project, memory)
            elif moment == "Stop":
                if event.get("stop_hook_active"):  # it was sent back once already, so only the person is told
                    action, memory["reminded"] = "warn", False
                reason = at_end_of_turn(guard, memory)
            elif kind is require_check:
                result = event.get("tool_response")
                cut_short = isinstance(result, dict) and (result.get("backgroundTaskId") or result.get("interrupted"))
                unfinished = bool(cut_short or call.arguments.get("run_in_background"))
                state[name] = after_call(guard, call, project, memory, moment != "PostToolUse", unfinished)
            line = f"{OPENINGS[action]} (Nido guard {name}): {guard.get('message', '')} {reason}"
            said[action] += [" ".join(line.split())] if reason else []
        except Exception as error:
            notices.append(f"Guard {number} in {GUARDS} is broken and was skipped: {error!r}")
    blocks, asks, warnings = ("\n".join(said[action]) for action in OPENINGS)
    output: Json = {"systemMessage": "\n".join(notices + said["warn"])} if notices or warnings else {}
    if moment == "Stop":
        return output | ({"decision": "block", "reason": f"{blocks}\n{asks}".strip()} if blocks or asks else {})
    specific = {"additionalContext": warnings} if warnings else {}
    if blocks or asks:
        specific |= {"permissionDecision": "deny" if blocks else "ask", "permissionDecisionReason": blocks or asks}
    return output | ({"hookSpecificOutput": {"hookEventName": moment, **specific}} if specific else {})


def run(event: Json) -> Json:
    with open(os.path.join(os.path.dirname(__file__), "..", "guards.json"), encoding="utf-8-sig") as file:
        guards = json.load(file)["guards"]
    if not any(isinstance(guard, dict) and guard.get("kind") == "require_check" for guard in guards):
        return answer(event, guards, {})
    folder = os.path.expanduser("~/.cache/nido-guard")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.path.join(folder, os.path.basename(event["session_id"]) + ".json"), "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # sub-agents share the session, and work at the same time
            file.seek(0)
            saved = file.read()
            file.truncate(0)  # first, so that a damaged file costs one warning and is then gone
            state = json.loads(saved or "{}")
            output = answer(event, guards, state)
            json.dump(state, file)
            return output
    except (OSError, ValueError) as error:
        return answer(event, guards, {}) | {"systemMessage": f"Guards cannot remember which checks passed: {error}"}


if __name__ == "__main__":
    try:
        reply = run(json.loads(sys.stdin.buffer.read()))
    except Exception as error:
        reply = {"systemMessage": f"The guards in {GUARDS} are off for this call: {error!r}"}
    if reply:
        print(json.dumps(reply))
