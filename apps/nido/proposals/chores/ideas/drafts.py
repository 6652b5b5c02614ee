"""Writing a skill for a repeated command sequence or feature request, with its evidence."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nido.formats.redaction import redact
from nido.formats.rulefiles import escape_rule_text, new_skill
from nido.language.words.prose import sentences
from nido.proposals.chores.ideas.arguments import generalise_command
from nido.proposals.chores.ideas.requests import Request, are_same_request, times_asked
from nido.proposals.chores.ideas.sequences import Habit, are_near_copies
from nido.proposals.chores.ideas.steps import CommandStep, StepName
from nido.proposals.chores.ideas.words import PURPOSES
from nido.proposals.details import IdeaEvidence
from nido.proposals.editing.placement.terms import find_skill_for_rule

_MAX_EVIDENCE = 20
_MAX_STEPS = 8
_HOME = re.compile(r"(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\\s`]+|(?<![\w.])/root\b")
_LIST_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+", re.MULTILINE)


@dataclass(frozen=True)
class Idea:
    """The draft of a new skill."""

    kind: Literal["commands", "request"]
    marks: Sequence[Sequence[str]]  # identify the same idea later, when it has more evidence
    name: str
    summary: str
    description: str
    steps: list[str]
    reason: str
    evidence: list[IdeaEvidence]

    def resembles(self, kind: str, marks: Sequence[Sequence[str]]) -> bool:
        return kind == self.kind and (are_near_copies if kind == "commands" else are_same_request)(self.marks, marks)

    def is_covered_by(self, skills: Mapping[str, str]) -> bool:
        if self.kind == "request":
            return (
                any(f"/{self.name}/" in path for path in skills)
                or find_skill_for_rule(self.summary, skills) is not None
            )
        patterns = [re.compile(r"[^\n`]*?".join(rf"(?<![\w-]){re.escape(w)}(?!\w)" for w in m)) for m in self.marks]
        return any(2 * sum(bool(each.search(text)) for each in patterns) > len(patterns) for text in skills.values())


def draft_from_habit(habit: Habit) -> Idea:
    columns = [[each.step for each in column] for column in zip(*(run.steps for run in habit.runs), strict=True)]
    actions = list(dict.fromkeys(_find_action(name) or f"run {' '.join(name)}" for name in habit.names))
    summary = f"{', '.join(actions[:-1])} and {actions[-1]}" if actions[1:] else actions[0]
    occasions = (purpose.when for purpose in PURPOSES if purpose.when and any(map(purpose.matches, habit.names)))
    unnamed = next((name for name in habit.names if not _find_action(name)), habit.names[0])
    when = next(occasions, f"a task calls for {' '.join(unnamed)}")
    commands = ", then ".join(" ".join(name) for name in habit.names)
    evidence = [
        IdeaEvidence(
            source=run.steps[0].source,
            line=run.steps[0].line,
            text=" → ".join(generalise_command([recorded.step]) for recorded in run.steps)[:200],
        )
        for run in habit.runs[:_MAX_EVIDENCE]
    ]
    return Idea(
        "commands",
        habit.names,
        _build_skill_name(habit.names),
        summary,
        f"{_capitalise(summary)} ({commands}). Use when {when}.",
        [*map(_describe_step, columns), "If a step fails, fix the cause and run that step again before going on."],
        f"These commands succeeded in this order in {len(habit.runs)} conversations, and no skill covers them.",
        evidence,
    )


def draft_from_requests(group: Sequence[Request]) -> Idea:
    first = group[0]
    implementation = next((request.implementation for request in reversed(group) if request.implementation), "")
    summary = next(iter(_split_sentences(first.text)), first.title)[:300].rstrip(".。")
    steps = _split_sentences(implementation)[:_MAX_STEPS] or [f"Do what was asked: {summary}."]
    count = times_asked(group)
    declared = " by the log's own count" if count > len(group) else ""
    return Idea(
        "request",
        [request.fingerprint for request in group],
        _slugify(_HOME.sub("", first.title)) or _slugify(first.key) or "requested-feature",
        summary,
        f"{_capitalise(summary)}. Use when someone asks for this, or a task needs it.",
        [*steps, "Check the result against what was asked, and say what is still missing."],
        f"This was asked for {count} times{declared}, and is not resolved.",
        [
            IdeaEvidence(source=each.source, line=each.line, text=_sanitise(each.text)[:200])
            for each in group[:_MAX_EVIDENCE]
        ],
    )


def skill_text(name: str, description: str, steps: Sequence[str]) -> str:
    numbered = "".join(f"{number}. {escape_rule_text(step)}\n" for number, step in enumerate(steps, 1))
    return f"{new_skill(name, escape_rule_text(description))}\n# {_capitalise(name.replace('-', ' '))}\n\n{numbered}"


def _find_action(name: StepName) -> str:
    return next((purpose.does for purpose in PURPOSES if purpose.matches(name)), "")


def _describe_step(runs: Sequence[CommandStep]) -> str:
    action, folders = _find_action(runs[0].name), {run.folder for run in runs}
    where = f" in `{runs[0].folder}`" if len(folders) == 1 and folders != {"."} else ""
    return f"{_capitalise(action or 'run')}{where}: `{generalise_command(runs)}`"


def _build_skill_name(names: Sequence[StepName]) -> str:
    """Return a name such as `git-fetch-rebase`: the program if all steps share it, then each step's last word."""
    words = [names[0][0]] if len({name[0] for name in names}) == 1 else []
    for name in names:
        parts = [posixpath.basename(word).partition(".")[0] for word in name if not word.startswith("-")]
        words += parts[1:] if parts[2:] and parts[1] not in ("run", "api") else parts[-1:]
    return _slugify(" ".join(dict.fromkeys(words))) or "usual-steps"


def _slugify(text: str) -> str:
    """Return the text as a skill's name, short enough for a number to be appended."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:7])[:60].strip("-")


def _capitalise(text: str) -> str:
    return text[:1].upper() + text[1:]


def _sanitise(text: str) -> str:
    """Return the text on one line, without secrets or home folders."""
    return " ".join(_HOME.sub("~", redact(text)).split())


def _split_sentences(text: str) -> list[str]:
    return [
        each.strip()[:300] for item in _LIST_MARKER.split(text) for each in sentences(_sanitise(item)) if each.strip()
    ]
