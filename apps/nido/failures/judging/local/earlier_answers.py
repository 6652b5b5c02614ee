"""Find the answer of a person's that bears most closely on a turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nido.failures.judging.local.features import ngrams, opening_words

# The cosines at which a lesson begins to count, and at which it counts in full.
_COSINES = (0.5, 0.9)


@dataclass(frozen=True)
class EarlierAnswer:
    """An answer that a person gave on the Candidates page."""

    text: str
    is_correction: bool


@dataclass(frozen=True)
class AnswerMatch:
    pull: float  # from -1, surely no correction, to 1
    is_verbatim: bool


class AnswerIndex:
    def __init__(self, lessons: Sequence[EarlierAnswer]) -> None:
        # A turn that is all pasted text has no words of its own, and would be the twin of every other such turn.
        worded = [(lesson, words) for lesson in lessons if (words := opening_words(lesson.text))]
        self._is_yes = np.array([lesson.is_correction for lesson, _ in worded], bool)
        self._openings = {words for _, words in worded}
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._sizes = np.zeros(len(worded))
        for position, (_, words) in enumerate(worded):
            grams = ngrams(words)
            self._sizes[position] = len(grams)
            for gram in grams:
                self._holders[gram].append(position)

    def advice(self, text: str) -> AnswerMatch:
        """The nearest yes against the nearest no, so that answers which disagree cancel out."""
        if not self._openings:
            return AnswerMatch(0.0, is_verbatim=False)
        words = opening_words(text)
        grams = ngrams(words)
        shared = np.zeros(len(self._sizes))
        for position, count in Counter(at for gram in grams for at in self._holders.get(gram, ())).items():
            shared[position] = count
        closeness = np.interp(shared / np.sqrt(np.maximum(self._sizes * len(grams), 1)), _COSINES, (0, 1))
        pull = closeness[self._is_yes].max(initial=0) - closeness[~self._is_yes].max(initial=0)
        return AnswerMatch(float(pull), is_verbatim=words in self._openings)
