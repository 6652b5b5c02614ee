"""Whether a quiet spell after a fix is more than luck."""

from fractions import Fraction
from functools import cache
from math import comb

_SIGNIFICANCE_LEVEL = Fraction(1, 10)


def chance_of_no_occurrence(occurred: int, before: int, since: int) -> Fraction:
    """If the fix changed nothing: the chance that all the occurrences fall among the conversations before it."""
    return Fraction(comb(before, occurred), comb(before + since, occurred))


@cache
def quiet_conversations_needed(occurred: int, before: int) -> int | None:
    """How many in a row make it "held". None if no conversation showed the behaviour, so that silence tells nothing."""
    if not occurred:
        return None
    enough, too_few = 10 * before, 0
    while enough - too_few > 1:
        middle = (enough + too_few) // 2
        enough, too_few = (
            (middle, too_few)
            if chance_of_no_occurrence(occurred, before, middle) < _SIGNIFICANCE_LEVEL
            else (enough, middle)
        )
    return enough
