"""What a heal offers to a rule or a skill: its procedure, its helper scripts and its Skill Review Proposal."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import PurePosixPath

from nido.formats.logs.heals.passages import Heal, Passage, commands_in, parse_heal
from nido.formats.logs.heals.proof import find_claimed_rerun, repeated_command, verification_of
from nido.formats.logs.heals.proof_words import is_placeholder
from nido.formats.logs.heals.skill_review import SkillReview, skill_review_in
from nido.formats.logs.markdown.entry_headings import split_id

__all__ = ["Procedure", "SkillReview", "helper_scripts", "procedure_in", "skill_review_in"]

_LONGEST_LINE = 600
_LONGEST_CODE = 160
_FOLDER = ".learnings/heals/"
_PATH = re.compile(r"[\w./\\~@+$-]++", re.ASCII)
_SCRIPT_SUFFIXES = ".sh .bash .zsh .py .js .mjs .cjs .ts .mts .rb .pl .php .ps1 .bat .cmd".split()
_PUNCTUATION = tuple(".!?:;,。！？：；，")


@dataclass(frozen=True)
class Procedure:
    """A heal in three lines of its own words, each of which may be empty. Escape them before they go into a rule."""

    when: str
    fix: str
    check: str


def procedure_in(text: str) -> Procedure:
    heal = parse_heal(text)
    check = verification_of(heal)
    fix = [each for each in heal.fix if not is_placeholder(each.text)]
    return Procedure(
        _join_passages(_summarise_failure(heal.failure)), _join_passages(fix), _summarise_check(heal, check)
    )


def helper_scripts(text: str) -> list[str]:
    """Return the scripts that the heal uses, as paths from the repository's root, in order of first mention."""
    heal = parse_heal(text)
    paths = [path for each in heal.fix + heal.verification for path in _paths(each.text)]
    listed = [path for each in heal.artifacts for path in _paths(each.text)]
    # Artifacts may give bare names, since the format says where they are.
    own_id = split_id(text.partition("\n")[0].lstrip("# "))
    folders = [path for path in listed if path.startswith(_FOLDER) and path.endswith("/")]
    if folder := folders[0] if folders else own_id and f"{_FOLDER}{own_id[0]}/":
        named = {path.rpartition("/")[2] for path in paths + listed if "/" in path}
        listed = [path if "/" in path or path in named else folder + path for path in listed]
    run = {path for command in commands_in(heal.fix + heal.verification) for path in _paths(command)[:1]}
    return list(dict.fromkeys(path for path in paths + listed if _is_helper(path, is_run=path in run)))


def _paths(text: str) -> list[str]:
    return [path.replace("\\", "/").removeprefix("./").rstrip(".") for path in _PATH.findall(text)]


def _is_helper(path: str, is_run: bool) -> bool:
    parts, suffix = path.split("/"), PurePosixPath(path).suffix.lower()
    is_inside = path.startswith(_FOLDER) and len(parts) > 3 and not {"", ".", ".."} & set(parts) and "$" not in path
    return is_inside and (suffix in _SCRIPT_SUFFIXES or (is_run and not suffix))


def _summarise_failure(failure: list[Passage]) -> list[Passage]:
    """Return the opening sentence, the command and the line of output that names the error."""
    failure = [each for each in failure if not is_placeholder(each.text)]
    opening = failure[:1]
    for each in failure[1:4]:
        if each.kind == "command" or (each.kind == "sentence" and opening[-1].text.endswith((":", "："))):
            opening.append(each)
        else:
            break
    output = [each for each in failure if each.kind == "output"]
    errors = [each for each in output if re.search(r"(?i)err(?:or|!|_)|exception|fatal|错误", each.text)]
    return list(dict.fromkeys(opening + (errors or output)[:1]))


def _summarise_check(heal: Heal, check: list[Passage]) -> str:
    """Return the command that verifies the fix, and the result that follows it."""
    repeated = repeated_command(heal, check)
    start = None if repeated else find_claimed_rerun(check)
    if start is None:
        with_commands = (index for index, each in enumerate(check) if each.commands)
        start = next((index for index in with_commands if not repeated or repeated in check[index].commands), None)
    if start is None:
        return _join_passages(check)
    run, later = check[start], check[start + 1 :]
    if run.is_pass:
        return _join_passages([run])
    result = next((each for each in later if each.kind == "output" or each.is_pass), None)
    # After several commands in a row, only the first line of output is surely the first command's.
    if result and result.kind == "output" and later[0].kind != "command":
        output = takewhile(lambda each: each.kind == "output", later[later.index(result) :])
        result = next((each for each in output if each.is_pass), result)
    if result and run.kind == "command":
        return f"{_join_passages([run])} → {_join_passages([result])}"
    return _join_passages([run, result] if result else [run])


def _join_passages(passages: list[Passage]) -> str:
    """Join passages into one line. A long one is cut between passages, so that no command is left half written."""
    line, previous = "", "sentence"
    for each in passages:
        if each.kind == "code" and (previous == "command" or not each.text.strip()):
            continue  # a here-document, which its command stands for
        part = " ".join(each.text.split()) if each.kind == "sentence" else _as_code_span(each)
        if line and len(line) + len(part) > _LONGEST_LINE:
            return f"{line} …"
        is_run_on = line.endswith(_PUNCTUATION) or not line
        line += (" " if is_run_on else ", " if "sentence" not in (previous, each.kind) else "; ") + part
        previous = each.kind
    return line.strip().rstrip(":：")


def _as_code_span(passage: Passage) -> str:
    code = passage.text.strip().replace("\n", " ")
    if passage.kind != "command" and len(code) > _LONGEST_CODE:
        code = f"{code[:_LONGEST_CODE]}…"
    ticks = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
    return f"{ticks} {code} {ticks}" if "`" in code else f"`{code}`"
