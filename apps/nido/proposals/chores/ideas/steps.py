"""A shell line as steps that can be compared between conversations."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from nido.guards.script import Command, Shell
from nido.proposals.chores.ideas.words import COMMANDS

Name = tuple[str, ...]

_PROGRAM = re.compile(r"[a-z][\w.+-]{0,39}", re.ASCII)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]{0,19}(?:[:_-][a-z0-9]{1,20}){0,2}")
_SCRIPT = re.compile(r"(?![/-]|\.\.)[\w./-]{1,80}", re.ASCII)


@dataclass(frozen=True)
class Step:
    name: Name  # what makes two commands the same step: ("npm", "run", "build")
    words: tuple[str, ...]  # with paths relative to the project
    folder: str
    is_routine: bool
    succeeded: bool


def steps_in(shell: Shell, root: str, *, passed: bool) -> Iterator[Step]:
    """A line that passed proves nothing of a command whose status a pipe or a `;` hid."""
    for command in shell.commands:
        folder = posixpath.relpath(command.cwd or "/", root)
        if not command.words or not _PROGRAM.fullmatch(command.words[0]) or not _SCRIPT.fullmatch(folder):
            continue
        words = [word.replace(f"{root}/", "./") for word in (_program(command, shell.text), *command.words[1:])]
        telling = next((each for each in COMMANDS["telling"] if command.runs(each)), "")
        if name := tuple(telling.split()) or _name(command, words):
            is_routine = not telling and command.runs(*COMMANDS["routine"])
            yield Step(name, tuple(words), folder, is_routine, passed and command in shell.proven)


def _program(command: Command, line: str) -> str:
    """The parser drops a program's folder, without which a script of the project cannot be run."""
    written = re.search(rf"(?:^|[\s;&|(])((?:[\w.-]+/)+{re.escape(command.words[0])})(?!\S)", line[:2000], re.ASCII)
    return written[1] if written else command.words[0]


def _name(command: Command, words: list[str]) -> Name:
    """Empty for a command that is no step."""
    name = command.words[:1]
    if _is_among(command, "ignored"):
        return ()
    if _is_among(command, "requests"):
        address = next((word for word in words[1:] if word.find("/") > 0 or word.count("/") > 2), "").partition("?")[0]
        ends = [part for part in address.split("/")[1:] if part.isascii() and part.isalpha()]
        return (*name, *filter(_SUBCOMMAND.fullmatch, [words[1], *ends[-1:]])) if ends else ()
    if _is_among(command, "interpreters"):
        script, *rest = [word for word in words[1:] if word not in ("-m", "run")] or [""]
        if not _SCRIPT.fullmatch(script):
            return ()
        name, words = [*name, posixpath.normpath(script)], [script, *rest]
    start = len(name)
    for before, word in () if _is_among(command, "plain") else pairwise(words):
        if len(name) > start and name[-1] not in COMMANDS["groups"]:
            break
        if _SUBCOMMAND.fullmatch(word) and (not before.startswith("-") or "=" in before):
            name.append(word)
    return () if name[-1] in COMMANDS["reporting"] else tuple(name)


def _is_among(command: Command, kind: str) -> bool:
    return command.runs(*(each for each in COMMANDS[kind] if each.partition(" ")[0] in (command.words[0], "*")))
