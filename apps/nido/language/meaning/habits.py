"""Recognise the common habits of `habits.toml` in a complaint."""

import re
from dataclasses import dataclass
from functools import cache

from nido import datafiles
from nido.language.words.prose import own_words

# People object at the start of a turn and agents concede at the start of a reply; later matches are mostly chance.
_TURN_OPENING, _REPLY_OPENING = 300, 200


@dataclass(frozen=True)
class _Habit:
    rule: str
    said: re.Pattern[str]
    admitted: re.Pattern[str]


def habit_in(text: str, reply: str = "") -> str:
    """The rule that answers the habit. Empty if there are several, because one turn would then chain them."""
    said, answered = _opening(text, _TURN_OPENING), _opening(reply, _REPLY_OPENING)
    rules = [habit.rule for habit in _habits() if habit.said.search(said)]
    rules = rules or [habit.rule for habit in _habits() if habit.admitted.search(answered)]
    return rules[0] if len(rules) == 1 else ""


def _opening(text: str, length: int) -> str:
    prose = own_words(text)
    return prose.unmask(prose.masked.strip()[:length])[:length].lower()


@cache
def _habits() -> list[_Habit]:
    data = datafiles.read_toml(__file__, "habits.toml")
    return [
        _Habit(habit["rule"], _compiled(habit["said"]), _compiled(habit.get("admitted", "(?!)")))
        for habit in data.values()
    ]


def _compiled(source: str) -> re.Pattern[str]:
    # ASCII, so that \b holds between a Latin word and the Japanese or Chinese around it.
    return re.compile(re.sub(r"\s*\n\s*", "", source), re.ASCII | re.MULTILINE)
