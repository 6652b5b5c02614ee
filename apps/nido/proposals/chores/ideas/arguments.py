"""Turning several runs of a command into one line, with placeholders for the arguments that vary."""

import re
from collections.abc import Sequence

from nido.formats.redaction import is_secret_name
from nido.proposals.chores.ideas.steps import CommandStep
from nido.proposals.chores.ideas.words import COMMANDS, OPERANDS

# Only what needs no quoting is kept, which leaves out prose, substitutions and whatever was redacted.
_PLAIN = re.compile(r"[\w@.,:/+=-]{1,80}", re.ASCII)
_PERSONAL = re.compile(r"(?:^|[:=,])[/~](?!/)|///|(?:^|/)(?:home|Users)/|\w@[\w-]+\.[a-z]")
_OPTION = re.compile(r"--?[A-Za-z][\w-]{0,39}=?|--", re.ASCII)


def generalise_command(runs: Sequence[CommandStep]) -> str:
    """Return one command line for all the runs. Words that differ, or may be private, become placeholders."""
    name = runs[0].name
    variants = sorted((_split_options(run.words) for run in runs), key=lambda words: (len(words), words))
    shortest = variants[0]
    shared = set(shortest).intersection(*variants)
    line = [shortest[0] if shortest[0] in shared else name[0]]
    for index, word in enumerate(shortest[1:], 1):
        option = shortest[index - 1] if _OPTION.fullmatch(shortest[index - 1]) else ""
        if _OPTION.fullmatch(word):
            line += [word] if word in shared else []
        elif option and option not in shared and (option.endswith("=") or not ("/" in word or word in shared)):
            continue  # the value of an option that was left out
        elif word in name or (word in shared and _is_public(word) and not _is_private(option, name)):
            line.append(word)
        elif (placeholder := _choose_placeholder(word, option if option in shared else "", name, variants)) != line[-1]:
            line.append(placeholder)
    return " ".join(line).replace("= ", "=")


def _split_options(words: Sequence[str]) -> list[str]:
    """Return the words with `--option=value` split in two, and without options that only format the output."""
    pieces: list[str] = []
    for before, word in zip(("", *words), words, strict=False):
        head, sign, value = word.partition("=")
        if not {before, head} & set(COMMANDS["display"]) or (word[:1] == "-" and head not in COMMANDS["display"]):
            pieces += [head + sign, value] if sign and _OPTION.fullmatch(head) else [word]
    return pieces


def _is_public(word: str) -> bool:
    field, sign, _ = word.partition("=")
    return bool(_PLAIN.fullmatch(word)) and not _PERSONAL.search(word) and not (sign and _is_private(f"--{field}", ()))


def _is_private(option: str, name: Sequence[str]) -> bool:
    return option.rstrip("=") in COMMANDS["prose"] or _is_message(option, name) or is_secret_name(option.strip("-="))


def _is_message(option: str, name: Sequence[str]) -> bool:
    return "git" in name and "-m" not in name and bool(re.fullmatch("-[a-z]*m", option))


def _choose_placeholder(word: str, option: str, name: Sequence[str], variants: Sequence[Sequence[str]]) -> str:
    if _is_message(option, name):
        return "<message>"
    field = re.match(r"[a-z_]{1,20}=", word)
    if field and all(any(each.startswith(field[0]) for each in words) for words in variants):
        return f"{field[0]}<{field[0][:-1]}>"
    if option.endswith("=") or _is_private(option, name):
        return f"<{option.strip('-=')}>"
    if "/" in word and (url := _generalise_url(word, name, variants)):
        return url
    if word.isdigit():
        return "<number>"
    if known := OPERANDS.get(" ".join(name[:2])):
        return f"<{known}>"
    return "<path>" if "/" in word else f"<{option.strip('-') if len(option) > 2 else 'value'}>"


def _generalise_url(word: str, name: Sequence[str], variants: Sequence[Sequence[str]]) -> str:
    """Return a URL with placeholders for the parts that vary, or "" if the step is not named after it."""
    parts = word.partition("?")[0].split("/")
    if name[-1] not in parts or _PERSONAL.search(word):
        return ""
    shared = set(parts).intersection(*(re.split("[/?]", "/".join(words)) for words in variants))
    kept = {part for part in shared if not part or _PLAIN.fullmatch(part)}
    return "/".join("<number>" if part.isdigit() else part if part in kept else "<name>" for part in parts)
