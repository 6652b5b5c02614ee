"""Compare a turn with the turns that a person has already answered on the Candidates page."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nido.failures.judging.local.features import ngrams, opening_words

# The cosines at which an earlier answer begins to count, and at which it counts in full.
_COSINES = (0.5, 0.9)


@dataclass(frozen=True)
class EarlierAnswer:
    """An answer that a person gave on the Candidates page."""

    text: str
    is_correction: bool


@dataclass(frozen=True)
class AnswerMatch:
    weight: float  # from -1 (not a correction) to 1 (a correction)
    is_verbatim: bool


class AnswerIndex:
    def __init__(self, answers: Sequence[EarlierAnswer]) -> None:
        # A turn that is all pasted text has no words of its own, and would match every other such turn.
        worded = [(answer, words) for answer in answers if (words := opening_words(answer.text))]
        self._is_yes = np.array([answer.is_correction for answer, _ in worded], bool)
        self._openings = {words for _, words in worded}
        self._positions_by_ngram: dict[str, list[int]] = defaultdict(list)
        self._sizes = np.zeros(len(worded))
        for position, (_, words) in enumerate(worded):
            grams = ngrams(words)
            self._sizes[position] = len(grams)
            for gram in grams:
                self._positions_by_ngram[gram].append(position)

    def match(self, text: str) -> AnswerMatch:
        """Compare the text with the nearest yes and the nearest no. Answers that disagree cancel out."""
        if not self._openings:
            return AnswerMatch(0.0, is_verbatim=False)
        words = opening_words(text)
        grams = ngrams(words)
        shared = np.zeros(len(self._sizes))
        for position, count in Counter(at for gram in grams for at in self._positions_by_ngram.get(gram, ())).items():
            shared[position] = count
        closeness = np.interp(shared / np.sqrt(np.maximum(self._sizes * len(grams), 1)), _COSINES, (0, 1))
        weight = closeness[self._is_yes].max(initial=0) - closeness[~self._is_yes].max(initial=0)
        return AnswerMatch(float(weight), is_verbatim=words in self._openings)
