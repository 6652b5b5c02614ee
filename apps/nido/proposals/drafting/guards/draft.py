"""Drafting a guard for a pattern. It is the default proposal, so no guard is better than a wrong one."""

import re
from collections.abc import Sequence

from nido.errors import Refusal
from nido.failures.models import Occurrence
from nido.formats.transcripts.excerpt import SHELL_TOOLS
from nido.guards.examples import completed, failures
from nido.guards.rule_templates import compiled, listed, reading, says, spellings, words
from nido.guards.script import Command, Shell
from nido.guards.wording import Guard
from nido.proposals.drafting.guards.backtest import backtest
from nido.proposals.drafting.guards.usual_checks import checks_meant
from nido.repos.models import Repository

_NOT_CHECKED = ["*.md", "*.log", ".claude/"]


def draft_guard(rule: str, occurrences: Sequence[Occurrence], repository: Repository) -> Guard | None:
    worded = _from_rule(rule, occurrences, repository)
    if not (draft := worded or _from_failures(occurrences)):
        return None
    try:
        guard = completed(draft)
    except Refusal:
        return None
    if failures(guard):
        return None
    tried = backtest(repository, guard, occurrences)
    works_elsewhere = not worded and any(not hit.failed for hit in tried.blocked_other)
    if (tried.missed and not tried.caught) or works_elsewhere:
        return None
    return guard | {"action": "warn"} if tried.suggests_warning and guard["action"] == "block" else guard


def _from_rule(rule: str, occurrences: Sequence[Occurrence], repository: Repository) -> Guard | None:
    template, slots = reading(rule)
    commands = listed(slots.get("old", ""))
    if not all(_is_command(command, occurrences) for command in commands):
        return None
    commands = [command.strip("`") for command in commands]
    match template:
        case "replacement" if " " not in slots["new"] or "`" in slots["new"] or _is_command(slots["new"], occurrences):
            new = slots["new"].strip("`")
            is_about_spelling = any(command.runs(*spellings(*commands)) for command in _commands(new))
            commands = commands if is_about_spelling else spellings(*commands)
            return {"kind": "forbid_command", "commands": commands, "replacement": new}
        case "forbidden":
            action = "ask" if "ask" in slots else "block"
            return {"kind": "forbid_command", "commands": spellings(*commands), "action": action}
        case "branch":
            steps = _git_steps(slots.get("verbs", ""))
            return {"kind": "forbid_command", "commands": steps, "branches": [slots["branch"].strip("`")]}
        case "unasked":
            message = "Commit and push only when the user has asked for it."
            return {"kind": "forbid_command", "commands": _git_steps(rule), "action": "ask", "message": message}
        case "edits" | "commits":
            paths = [path.strip("`") for path in listed(slots["paths"])]
            if all(re.search(r"[/*]|(?:^|\w)\.[a-z]+$", path) for path in paths):
                return {"kind": "protect_paths", "paths": paths, "against": template}
        case "text":
            text, commands = slots["text"].strip("`"), spellings(*commands or ["git commit"])
            unless = [other for other in spellings(f"{commands[0]} {text}") if f" {text}" not in other]
            return {"kind": "require_text", "commands": commands, "text": text, "unless": unless}
        case "argument":
            return {"kind": "require_argument", **slots}
        case "checks":
            checks = checks_meant(slots["what"], occurrences, repository)
            return {"kind": "require_check", "checks": checks, "before": _before(slots["when"]), "exempt": _NOT_CHECKED}
    return None


def _is_command(text: str, occurrences: Sequence[Occurrence]) -> bool:
    """Backquotes alone do not tell a command from a function or a type."""
    program = text.strip("`").partition(" ")[0]
    if program in words()["programs"].split():
        return True
    actions = [action for occurrence in occurrences if occurrence.turn for action in occurrence.turn.actions]
    return any(c.runs(program) for tool, target in actions if tool in SHELL_TOOLS for c in _commands(target))


def _commands(line: str) -> list[Command]:
    return Shell(line, "/").commands


def _git_steps(verbs: str) -> list[str]:
    steps = [step for step in ("commit", "push") if says(words()["moments"][step], verbs)]
    return [f"git {step}" for step in steps or ("commit", "push")]


def _before(when: str) -> str:
    if says(words()["moments"]["end"], when):
        return "commit, push or end of turn"
    return " or ".join(step.removeprefix("git ") for step in _git_steps(when))


def _from_failures(occurrences: Sequence[Occurrence]) -> Guard | None:
    """A program or an option that does not exist, if every one of the failures is about the same."""
    failed = [occurrence.failure for occurrence in occurrences if occurrence.failure]
    drafts = [_from_failure(failure.signature, failure.target) for failure in failed]
    return drafts[0] if drafts and all(draft == drafts[0] for draft in drafts) else None


def _from_failure(signature: str, line: str) -> Guard | None:
    known = words()["failures"]
    if (missing := compiled(known["not_found"]).search(signature)) and missing[1] in known["substitutes"]:
        return {"kind": "forbid_command", "commands": [missing[1]], "replacement": known["substitutes"][missing[1]]}
    if not (option := compiled(known["unknown_option"]).search(signature)):
        return None
    takers = [command.words for command in _commands(line) if command.words and command.runs(f"* {option[1]}")]
    if len(takers) != 1:
        return None
    subcommands = re.match(r"(?: [a-z][a-z-]*(?= )){0,2}", " ".join(["", *takers[0][1:]]))
    head = takers[0][0] + (subcommands[0] if subcommands else "")
    message = f"`{head}` has no option {option[1]}. See `{head} --help`."
    return {"kind": "forbid_command", "commands": [f"{head} {option[1]}"], "message": message}
