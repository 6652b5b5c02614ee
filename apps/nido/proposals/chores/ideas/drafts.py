"""Wording a habit or a repeated request as a skill, with its evidence."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from nido.formats.redaction import redact
from nido.formats.rulefiles import inert, new_skill
from nido.language.words.prose import sentences
from nido.proposals.chores.ideas.arguments import generalised
from nido.proposals.chores.ideas.requests import Request, ask_the_same, times_asked
from nido.proposals.chores.ideas.sequences import Habit, are_near_copies
from nido.proposals.chores.ideas.steps import Name, Step
from nido.proposals.chores.ideas.words import PURPOSES
from nido.proposals.editing.placement import skill_for

_MOST_EVIDENCE = 20
_MOST_STEPS = 8
_HOME = re.compile(r"(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\\s`]+|(?<![\w.])/root\b")
_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+", re.MULTILINE)


class Evidence(TypedDict):
    source: int
    line: int
    text: str


@dataclass(frozen=True)
class Idea:
    kind: Literal["commands", "request"]
    marks: Sequence[Sequence[str]]  # by which it is known again, however its evidence grows
    name: str
    summary: str
    description: str
    steps: list[str]
    reason: str
    evidence: list[Evidence]

    def resembles(self, kind: str, marks: Sequence[Sequence[str]]) -> bool:
        return kind == self.kind and (are_near_copies if kind == "commands" else ask_the_same)(self.marks, marks)

    def is_covered_by(self, skills: Mapping[str, str]) -> bool:
        if self.kind == "request":
            return any(f"/{self.name}/" in path for path in skills) or skill_for(self.summary, skills) is not None
        patterns = [re.compile(r"[^\n`]*?".join(rf"(?<![\w-]){re.escape(w)}(?!\w)" for w in m)) for m in self.marks]
        return any(2 * sum(bool(each.search(text)) for each in patterns) > len(patterns) for text in skills.values())


def from_habit(habit: Habit) -> Idea:
    columns = [[done.step for done in column] for column in zip(*(run.done for run in habit.runs), strict=True)]
    deeds = list(dict.fromkeys(_deed(name) or f"run {' '.join(name)}" for name in habit.names))
    summary = f"{', '.join(deeds[:-1])} and {deeds[-1]}" if deeds[1:] else deeds[0]
    occasions = (purpose.when for purpose in PURPOSES if purpose.when and any(map(purpose.fits, habit.names)))
    own = next((name for name in habit.names if not _deed(name)), habit.names[0])
    when = next(occasions, f"a task calls for {' '.join(own)}")
    commands = ", then ".join(" ".join(name) for name in habit.names)
    evidence = [
        Evidence(
            source=run.done[0].source,
            line=run.done[0].line,
            text=" → ".join(generalised([done.step]) for done in run.done)[:200],
        )
        for run in habit.runs[:_MOST_EVIDENCE]
    ]
    return Idea(
        "commands",
        habit.names,
        _name_of(habit.names),
        summary,
        f"{_sentence(summary)} ({commands}). Use when {when}.",
        [*map(_step, columns), "If a step fails, mend the cause and run that step again before going on."],
        f"These commands succeeded in this order in {len(habit.runs)} conversations, and no skill covers them.",
        evidence,
    )


def from_requests(group: Sequence[Request]) -> Idea:
    first, how = group[0], next((request.how for request in reversed(group) if request.how), "")
    wish = next(iter(_sentences(first.wish)), first.title)[:300].rstrip(".。")
    steps = _sentences(how)[:_MOST_STEPS] or [f"Do what was asked: {wish}."]
    count = times_asked(group)
    declared = " by the log's own count" if count > len(group) else ""
    return Idea(
        "request",
        [request.mark for request in group],
        _slug(_HOME.sub("", first.title)) or _slug(first.key) or "requested-feature",
        wish,
        f"{_sentence(wish)}. Use when someone asks for this, or a task needs it.",
        [*steps, "Check the result against what was asked, and say what is still missing."],
        f"This was asked for {count} times{declared}, and is not resolved.",
        [Evidence(source=each.source, line=each.line, text=_shown(each.wish)[:200]) for each in group[:_MOST_EVIDENCE]],
    )


def skill_text(name: str, description: str, steps: Sequence[str]) -> str:
    numbered = "".join(f"{number}. {inert(step)}\n" for number, step in enumerate(steps, 1))
    return f"{new_skill(name, inert(description))}\n# {_sentence(name.replace('-', ' '))}\n\n{numbered}"


def _deed(name: Name) -> str:
    return next((purpose.does for purpose in PURPOSES if purpose.fits(name)), "")


def _step(runs: Sequence[Step]) -> str:
    deed, folders = _deed(runs[0].name), {run.folder for run in runs}
    where = f" in `{runs[0].folder}`" if len(folders) == 1 and folders != {"."} else ""
    return f"{_sentence(deed or 'run')}{where}: `{generalised(runs)}`"


def _name_of(names: Sequence[Name]) -> str:
    """Each step's last word, after the program if all have the same: `git-fetch-rebase`."""
    words = [names[0][0]] if len({name[0] for name in names}) == 1 else []
    for name in names:
        said = [posixpath.basename(word).partition(".")[0] for word in name if not word.startswith("-")]
        words += said[1:] if said[2:] and said[1] not in ("run", "api") else said[-1:]
    return _slug(" ".join(dict.fromkeys(words))) or "usual-steps"


def _slug(text: str) -> str:
    """Leaves room for a number after it."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())[:7])[:60].strip("-")


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _shown(text: str) -> str:
    return " ".join(_HOME.sub("~", redact(text)).split())


def _sentences(text: str) -> list[str]:
    return [each.strip()[:300] for item in _MARKER.split(text) for each in sentences(_shown(item)) if each.strip()]
