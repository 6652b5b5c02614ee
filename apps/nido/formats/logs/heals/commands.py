"""Telling whether text in a log is a command, and whether two commands are one operation. Nothing is run."""

import re
from dataclasses import dataclass

from nido.formats.logs.heals.proof_words import FILTER_FLAGS, INCIDENTAL, LAUNCHERS, LESSER_FLAGS, PROGRAMS

_WORD = re.compile(r"""(?:"[^"]*+"|'[^']*+'|[^\s;|&])++|[;|&]++""")
_REDIRECTION = re.compile(r"\d?>>?(?:&\d| ?[^\s;|&]++)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+=")
_LONGEST_COMMAND = 2000
_MOST_STEPS = 100
_INTERPRETERS = ("python", "bash", "sh", "node", "ruby", "pwsh")


@dataclass(frozen=True)
class Step:
    """One simple command, without what makes no difference to the operation."""

    program: str
    words: tuple[str, ...]
    paths: tuple[str, ...]
    limits: frozenset[str]  # the flags that make it do less

    def repeats(self, failed: "Step") -> bool:
        """The same operation, on as much or more."""
        covers = not self.paths or (bool(failed.paths) and all(map(self._covers, failed.paths)))
        return (self.program, self.words) == (failed.program, failed.words) and covers and self.limits <= failed.limits

    def corrects(self, failed: "Step") -> bool:
        """The same operation with one part exchanged, as `pnpm install` is to `npm install`."""
        if not self.limits <= failed.limits or self.paths != failed.paths:
            return False
        if self.program != failed.program:
            return self.words == failed.words and bool(self.words or self.paths)
        return len(self.words) == len(failed.words) and self.words[:1] == failed.words[:1]

    def _covers(self, path: str) -> bool:
        return any(own in (path, ".") or path.startswith((f"{own}/", f"{own}::")) for own in self.paths)


def is_command(text: str, is_in_shell_block: bool = False) -> bool:
    first, _, rest = text[:_LONGEST_COMMAND].partition(" ")
    if not re.fullmatch(r"""[a-z./~$"][\w./\\~${}"+-]*+|[A-Za-z_]\w*+=.*|[A-Z][a-z]++-[A-Z]\w++""", first, re.ASCII):
        return False
    if is_in_shell_block:
        return first not in ("ok", "error", "added", "found", "exit")
    if first.startswith("./") and (rest or first.endswith(".sh")):
        return True
    if re.search(r"(?:^| )--?[a-z]", rest) and not _ASSIGNMENT.match(first):
        return True
    steps = steps_of([text])
    is_started = bool(rest) and (first in LAUNCHERS or _program(first) in PROGRAMS)
    return is_started or any(step.program in PROGRAMS and (rest or first == step.program) for step in steps)


def steps_of(commands: list[str]) -> list[Step]:
    steps: list[Step | None] = []
    for command in commands[:_MOST_STEPS]:
        words: list[str] = []
        is_piped = False
        for word in [*_WORD.findall(_REDIRECTION.sub("", command[:_LONGEST_COMMAND])), ";"]:
            if word[0] in ";|&":
                steps.append(None if is_piped else _step(words))
                words, is_piped = [], word == "|"
            else:
                words.append(word.strip("\"'"))
    return [step for step in steps if step][:_MOST_STEPS]


def _step(words: list[str]) -> Step | None:
    while words:
        program = _program(words[0])
        if " ".join([program, *words[1:2]]) in LAUNCHERS and words[1:]:
            words = words[2:]
        elif program in LAUNCHERS or _ASSIGNMENT.match(words[0]) or words[0].isdigit():
            words = words[1:]
        elif program in _INTERPRETERS and words[1:] and not words[1].startswith("-"):
            words = words[1:]  # the script is the program
        else:
            break
    if not words or (program := _program(words[0])) in INCIDENTAL:
        return None
    plain, paths, limits = [], [], set()
    rest = iter(words[1:])
    for word in rest:
        if word in FILTER_FLAGS:
            limits.add(f"{word}={next(rest, '')}")
        elif word in LESSER_FLAGS or word.partition("=")[0] in FILTER_FLAGS:
            limits.add(word)
        elif word.startswith("-") or word.isdigit() or (word == "run" and program in ("npm", "pnpm", "yarn")):
            continue
        elif re.search(r"/|\.[a-z]{1,4}$|^\.$|^tests?$" if program == "pytest" else r"/|\.[a-z]{1,4}$|^\.$", word):
            paths.append(word.removesuffix("/...").removeprefix("./").rstrip("/") or ".")
        else:
            plain.append(word)
    return Step(program, tuple(plain), tuple(paths), frozenset(limits))


def _program(word: str) -> str:
    name = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
    return name.rstrip("0123456789.") if name.startswith(("python", "pip")) else name
