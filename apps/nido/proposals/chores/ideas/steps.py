"""Turning a shell line into steps that can be compared between conversations."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from nido.formats.shell.command import Command
from nido.formats.shell.parser import ShellLine
from nido.proposals.chores.ideas.words import COMMANDS

StepName = tuple[str, ...]

_PROGRAM = re.compile(r"[a-z][\w.+-]{0,39}", re.ASCII)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]{0,19}(?:[:_-][a-z0-9]{1,20}){0,2}")
_SCRIPT = re.compile(r"(?![/-]|\.\.)[\w./-]{1,80}", re.ASCII)


@dataclass(frozen=True)
class CommandStep:
    name: StepName  # what makes two commands the same step: ("npm", "run", "build")
    words: tuple[str, ...]  # with paths relative to the project
    folder: str
    is_routine: bool  # such as `git add`, which needs no skill
    succeeded: bool


def find_steps(shell: ShellLine, root: str, *, passed: bool) -> Iterator[CommandStep]:
    """Yield the line's steps. One whose exit status was hidden by a pipe or a `;` has not succeeded."""
    for command in shell.commands:
        folder = posixpath.relpath(command.cwd or "/", root)
        if not command.words or not _PROGRAM.fullmatch(command.words[0]) or not _SCRIPT.fullmatch(folder):
            continue
        words = [
            word.replace(f"{root}/", "./") for word in (_find_program_path(command, shell.text), *command.words[1:])
        ]
        with_option = next((each for each in COMMANDS["distinct_options"] if command.matches(each)), "")
        if name := tuple(with_option.split()) or _build_name(command, words):
            is_routine = not with_option and command.matches(*COMMANDS["routine"])
            yield CommandStep(name, tuple(words), folder, is_routine, passed and command in shell.proven)


def _find_program_path(command: Command, line: str) -> str:
    """Return the program as it was written, with the folder that the parser removes."""
    written = re.search(rf"(?:^|[\s;&|(])((?:[\w.-]+/)+{re.escape(command.words[0])})(?!\S)", line[:2000], re.ASCII)
    return written[1] if written else command.words[0]


def _build_name(command: Command, words: list[str]) -> StepName:
    """Return the step's name, or an empty tuple if the command does not count as a step."""
    name = command.words[:1]
    if _is_listed(command, "ignored"):
        return ()
    if _is_listed(command, "http_clients"):
        url = next((word for word in words[1:] if word.find("/") > 0 or word.count("/") > 2), "").partition("?")[0]
        ends = [part for part in url.split("/")[1:] if part.isascii() and part.isalpha()]
        return (*name, *filter(_SUBCOMMAND.fullmatch, [words[1], *ends[-1:]])) if ends else ()
    if _is_listed(command, "interpreters"):
        script, *rest = [word for word in words[1:] if word not in ("-m", "run")] or [""]
        if not _SCRIPT.fullmatch(script):
            return ()
        name, words = [*name, posixpath.normpath(script)], [script, *rest]
    start = len(name)
    for before, word in () if _is_listed(command, "without_subcommands") else pairwise(words):
        if len(name) > start and name[-1] not in COMMANDS["groups"]:
            break
        if _SUBCOMMAND.fullmatch(word) and (not before.startswith("-") or "=" in before):
            name.append(word)
    return () if name[-1] in COMMANDS["reporting"] else tuple(name)


def _is_listed(command: Command, list_name: str) -> bool:
    return command.matches(*(each for each in COMMANDS[list_name] if each.partition(" ")[0] in (command.words[0], "*")))
