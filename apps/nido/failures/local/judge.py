"""Judge turns by the fitted weights, within limits that no fit can move, and by a person's earlier answers."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nido.failures.local.features import Features, Said, features, gist, ngrams, opening
from nido.failures.local.lessons import Advice, Lesson, Lessons
from nido.failures.local.weights import Numbers, Weights, load
from nido.failures.words.judge import DOUBTFUL, SURE, Assessment

if TYPE_CHECKING:
    from nido.failures.meaning.embedder import Embedder

__all__ = ["Assessment", "Lesson", "Said", "judge_turns", "judge_with"]

# Embedding takes nearly all the time, and seldom lifts a turn that scores less than this to a candidate.
_WORTH_EMBEDDING = 0.16
# The word lists are seldom wrong about a turn this short.
_TEXTBOOK_LENGTH = 120
# About five words. In fewer, such as "that's wrong", the fit would find a behaviour in the agent's reply alone.
_NGRAMS_OF_A_BEHAVIOUR = 10
_NEARLY_SURE = SURE - 0.01
_CONFIRMED, _DENIED = 0.9, 0.05
_ASSENT = re.compile(
    r"""(?:(?:thanks?|thank\ you|thx|ok|okay|yes|yep|yeah|sure|great|perfect|nice|good|cool|lgtm|looks|sounds|please
        |go\ ahead|go\ on|continue|proceed|do\ it|ありがとう|ございます|はい|お願いします|続けて|了解|です
        |谢谢|好的|可以|继续)\W*){1,6}""",
    re.VERBOSE,
)


def judge_turns(turns: Sequence[Said], embedder: "Embedder | None", lessons: Sequence[Lesson] = ()) -> list[Assessment]:
    """One result for each turn, whatever other turns come with it. Without an embedder, wording alone decides."""
    return judge_with(load(), turns, embedder, lessons)


def judge_with(
    weights: Weights, turns: Sequence[Said], embedder: "Embedder | None", lessons: Sequence[Lesson] = ()
) -> list[Assessment]:
    read = [features(said) for said in turns]
    gists = [
        gist(said.text) if embedder is not None and weights.score(turn) >= _WORTH_EMBEDDING else ""
        for said, turn in zip(turns, read, strict=True)
    ]
    vectors = _vectors(gists, embedder)
    taught = Lessons(lessons, embedder)
    return [
        _assess(weights, said, turn, vectors.get(short), taught)
        for said, turn, short in zip(turns, read, gists, strict=True)
    ]


def _vectors(gists: list[str], embedder: "Embedder | None") -> dict[str, Numbers]:
    distinct = [short for short in dict.fromkeys(gists) if short]
    return dict(zip(distinct, embedder.embed(distinct), strict=True)) if embedder is not None and distinct else {}


def _assess(weights: Weights, said: Said, turn: Features, vector: Numbers | None, taught: Lessons) -> Assessment:
    words = opening(said.text)
    # However humbly the agent answers, a bare yes or thanks corrects nothing.
    if not said.text.strip() or _ASSENT.fullmatch(words):
        return Assessment(0.0)
    score = weights.score(turn, vector)
    advice = taught.advice(said.text, vector)
    # Before the agent has acted, the word lists are sure only of a standing instruction, and nothing else can count.
    is_textbook = turn.cues.is_correction and (len(words) <= _TEXTBOOK_LENGTH or not said.after_action)
    if is_textbook:
        score = max(score, turn.cues.score)
    if not is_textbook or advice.is_verbatim:
        score = _advised(score, advice)
    if not is_textbook and not said.after_action:
        score = min(score, _NEARLY_SURE)
    score = round(score, 3)
    says_enough = len(ngrams(words)) >= _NGRAMS_OF_A_BEHAVIOUR
    names_behaviour = turn.cues.names_behaviour or (says_enough and weights.names_behaviour(turn))
    return Assessment(score, score >= DOUBTFUL and names_behaviour)


def _advised(score: float, advice: Advice) -> float:
    if advice.pull < 0:
        return score + advice.pull * max(score - _DENIED, 0)
    # "Run the tests" may have been a reproach once. A yes settles a doubt, and elsewhere only raises one.
    ceiling = _CONFIRMED if score >= DOUBTFUL else _NEARLY_SURE
    return score + advice.pull * max(ceiling - score, 0)
