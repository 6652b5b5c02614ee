"""Choose a pattern's title, key and rule from its occurrences."""

import re
from collections import Counter
from collections.abc import Sequence

from nido.failures.models import Occurrence
from nido.formats.logs.entry import EntryKind

_MAX_TITLE = 140


def occurrence_with_best_rule(occurrences: Sequence[Occurrence]) -> Occurrence | None:
    """Return the occurrence whose rule to propose: one that a log states, or else the most common one."""
    worded = [occurrence for occurrence in occurrences if occurrence.rule]
    votes = Counter(occurrence.rule for occurrence in worded)
    return max(worded, key=lambda o: (bool(o.entry and o.entry.rule), votes[o.rule], o.time, o.rule), default=None)


def choose_title(occurrences: Sequence[Occurrence]) -> str:
    first = min(occurrences, key=lambda occurrence: (occurrence.time, occurrence.text))
    ledger = [o.entry.title for o in occurrences if o.entry and o.entry.kind == EntryKind.LEDGER]
    worded = occurrence_with_best_rule([occurrence for occurrence in occurrences if not occurrence.entry])
    if ledger:
        title = min(ledger)
    elif worded:
        title = worded.rule
    elif first.entry:
        is_identifier = re.fullmatch(r"\w+(?:_\w+)+", first.entry.title)
        title = first.entry.title.replace("_", " ").capitalize() if is_identifier else first.entry.title
    else:
        title = first.failure.signature if first.failure else f"“{first.text}”"
    title = " ".join(title.split())
    return title if len(title) <= _MAX_TITLE else title[: _MAX_TITLE - 1] + "…"


def choose_key(occurrences: Sequence[Occurrence], title: str) -> str:
    keys = [o.entry.pattern_key for o in occurrences if o.entry and o.entry.pattern_key]
    return min(keys) if keys else "-".join(re.findall(r"\w+", title.casefold())[:8])
