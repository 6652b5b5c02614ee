"""Judge turns by the fitted weights, within limits that no fit can move, and by a person's earlier answers."""

import re
from collections.abc import Sequence

from nido.failures.judging.local.earlier_answers import AnswerIndex, AnswerMatch, EarlierAnswer
from nido.failures.judging.local.features import TurnText, extract_features, ngrams, opening_words
from nido.failures.judging.local.weights import Weights, load_weights
from nido.language.words.correction_cues import CANDIDATE_SCORE, SURE_SCORE, Assessment

# The word lists are seldom wrong about a turn this short.
_PLAIN_CORRECTION_LENGTH = 120
# About five words. In fewer, such as "that's wrong", the fit would find a behaviour in the agent's reply alone.
_MIN_BEHAVIOUR_NGRAMS = 10
_NEARLY_SURE = SURE_SCORE - 0.01
# The weakest candidates include ordinary tasks, which one yes must not make sure ever after.
_MIN_SCORE_TO_CONFIRM = 0.35
_CONFIRMED, _DENIED = 0.9, 0.05
_AGREEMENT = re.compile(
    r"""(?:(?:thanks?|thank\ you|thx|ok|okay|yes|yep|yeah|sure|great|perfect|nice|good|cool|lgtm|looks|sounds|please
        |go\ ahead|go\ on|continue|proceed|do\ it|ありがとう|ございます|はい|お願いします|続けて|了解|です
        |谢谢|好的|可以|继续)\W*){1,6}""",
    re.VERBOSE,
)
# A turn made of these alone says that something failed, and not what the agent should do differently.
_VAGUE_WORDS = re.compile(
    r"""\b(?:no|nope|not|it|it's|its|that|that's|this|is|isn't|was|are|does|doesn't|did|didn't|the|an?|and|but|as|i|you
        |still|again|same|before|wrong|incorrect|right|broken?|work(?:s|ing)?|fail(?:s|ed|ing)?|errors?|issues?|problems?
        |fix(?:ed)?|help|try|please|get(?:ting)?|see(?:ing)?|nothing|changed|at|all)\b|[\W\d_]""",
    re.VERBOSE,
)


def judge_turns(turns: Sequence[TurnText], lessons: Sequence[EarlierAnswer] = ()) -> list[Assessment]:
    """One result for each turn, whatever other turns come with it."""
    return judge_with(load_weights(), turns, lessons)


def judge_with(weights: Weights, turns: Sequence[TurnText], lessons: Sequence[EarlierAnswer] = ()) -> list[Assessment]:
    taught = AnswerIndex(lessons)
    return [_assess(weights, said, taught) for said in turns]


def _assess(weights: Weights, said: TurnText, taught: AnswerIndex) -> Assessment:
    words = opening_words(said.text)
    # However humbly the agent answers, a bare yes or thanks corrects nothing.
    if not said.text.strip() or _AGREEMENT.fullmatch(words):
        return Assessment(0.0)
    turn = extract_features(said)
    score = weights.score(turn)
    advice = taught.advice(said.text)
    # Before the agent has acted, the word lists are sure only of a standing instruction, and nothing else can count.
    is_textbook = turn.cues.is_correction and (len(words) <= _PLAIN_CORRECTION_LENGTH or not said.after_action)
    if is_textbook:
        score = max(score, turn.cues.score)
    if not is_textbook or advice.is_verbatim:
        score = _adjust_score(score, advice)
    if not is_textbook and not said.after_action:
        score = min(score, _NEARLY_SURE)
    score = round(score, 3)
    says_enough = len(ngrams(words)) >= _MIN_BEHAVIOUR_NGRAMS and bool(_VAGUE_WORDS.sub("", words))
    names_behaviour = turn.cues.names_behaviour or (says_enough and weights.names_behaviour(turn))
    return Assessment(score, score >= CANDIDATE_SCORE and names_behaviour)


def _adjust_score(score: float, advice: AnswerMatch) -> float:
    if advice.pull < 0:
        return score + advice.pull * max(score - _DENIED, 0)
    # "Run the tests" may have been a reproach once. A yes settles a doubt, and elsewhere only raises one.
    ceiling = _CONFIRMED if score >= _MIN_SCORE_TO_CONFIRM else _NEARLY_SURE
    return score + advice.pull * max(ceiling - score, 0)
