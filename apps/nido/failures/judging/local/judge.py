"""Judge turns by the fitted weights, within limits that no fit can move, and by a person's earlier answers."""

import re
from collections.abc import Sequence

from nido.failures.judging.local.earlier_answers import Advice, Lesson, Lessons
from nido.failures.judging.local.features import Said, features, ngrams, opening
from nido.failures.judging.local.weights import Weights, load
from nido.language.words.correction_cues import DOUBTFUL, SURE, Assessment

__all__ = ["Assessment", "Lesson", "Said", "judge_turns", "judge_with"]

# The word lists are seldom wrong about a turn this short.
_TEXTBOOK_LENGTH = 120
# About five words. In fewer, such as "that's wrong", the fit would find a behaviour in the agent's reply alone.
_NGRAMS_OF_A_BEHAVIOUR = 10
_NEARLY_SURE = SURE - 0.01
# The weakest candidates include ordinary tasks, which one yes must not make sure ever after.
_REAL_DOUBT = 0.35
_CONFIRMED, _DENIED = 0.9, 0.05
_ASSENT = re.compile(
    r"""(?:(?:thanks?|thank\ you|thx|ok|okay|yes|yep|yeah|sure|great|perfect|nice|good|cool|lgtm|looks|sounds|please
        |go\ ahead|go\ on|continue|proceed|do\ it|ありがとう|ございます|はい|お願いします|続けて|了解|です
        |谢谢|好的|可以|继续)\W*){1,6}""",
    re.VERBOSE,
)
# A turn made of these alone says that something failed, and not what the agent should do differently.
_COMPLAINT = re.compile(
    r"""\b(?:no|nope|not|it|it's|its|that|that's|this|is|isn't|was|are|does|doesn't|did|didn't|the|an?|and|but|as|i|you
        |still|again|same|before|wrong|incorrect|right|broken?|work(?:s|ing)?|fail(?:s|ed|ing)?|errors?|issues?|problems?
        |fix(?:ed)?|help|try|please|get(?:ting)?|see(?:ing)?|nothing|changed|at|all)\b|[\W\d_]""",
    re.VERBOSE,
)


def judge_turns(turns: Sequence[Said], lessons: Sequence[Lesson] = ()) -> list[Assessment]:
    """One result for each turn, whatever other turns come with it."""
    return judge_with(load(), turns, lessons)


def judge_with(weights: Weights, turns: Sequence[Said], lessons: Sequence[Lesson] = ()) -> list[Assessment]:
    taught = Lessons(lessons)
    return [_assess(weights, said, taught) for said in turns]


def _assess(weights: Weights, said: Said, taught: Lessons) -> Assessment:
    words = opening(said.text)
    # However humbly the agent answers, a bare yes or thanks corrects nothing.
    if not said.text.strip() or _ASSENT.fullmatch(words):
        return Assessment(0.0)
    turn = features(said)
    score = weights.score(turn)
    advice = taught.advice(said.text)
    # Before the agent has acted, the word lists are sure only of a standing instruction, and nothing else can count.
    is_textbook = turn.cues.is_correction and (len(words) <= _TEXTBOOK_LENGTH or not said.after_action)
    if is_textbook:
        score = max(score, turn.cues.score)
    if not is_textbook or advice.is_verbatim:
        score = _advised(score, advice)
    if not is_textbook and not said.after_action:
        score = min(score, _NEARLY_SURE)
    score = round(score, 3)
    says_enough = len(ngrams(words)) >= _NGRAMS_OF_A_BEHAVIOUR and bool(_COMPLAINT.sub("", words))
    names_behaviour = turn.cues.names_behaviour or (says_enough and weights.names_behaviour(turn))
    return Assessment(score, score >= DOUBTFUL and names_behaviour)


def _advised(score: float, advice: Advice) -> float:
    if advice.pull < 0:
        return score + advice.pull * max(score - _DENIED, 0)
    # "Run the tests" may have been a reproach once. A yes settles a doubt, and elsewhere only raises one.
    ceiling = _CONFIRMED if score >= _REAL_DOUBT else _NEARLY_SURE
    return score + advice.pull * max(ceiling - score, 0)
