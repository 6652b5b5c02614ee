"""Score turns with the fitted weights, a few fixed rules and a person's earlier answers."""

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
# The weakest candidates include ordinary tasks, so one yes must not turn all similar turns into corrections.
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


def judge_turns(turns: Sequence[TurnText], answers: Sequence[EarlierAnswer] = ()) -> list[Assessment]:
    """Return one assessment for each turn. The turns do not affect each other."""
    return judge_with(load_weights(), turns, answers)


def judge_with(weights: Weights, turns: Sequence[TurnText], answers: Sequence[EarlierAnswer] = ()) -> list[Assessment]:
    index = AnswerIndex(answers)
    return [_assess(weights, turn_text, index) for turn_text in turns]


def _assess(weights: Weights, turn_text: TurnText, index: AnswerIndex) -> Assessment:
    words = opening_words(turn_text.text)
    # A bare yes or thanks is never a correction, even if the agent apologises.
    if not turn_text.text.strip() or _AGREEMENT.fullmatch(words):
        return Assessment(0.0)
    turn = extract_features(turn_text)
    score = weights.score(turn)
    match = index.match(turn_text.text)
    # Before the agent has acted, the word lists are sure only of a standing instruction, and nothing else can count.
    is_plain = turn.cues.is_correction and (len(words) <= _PLAIN_CORRECTION_LENGTH or not turn_text.after_action)
    if is_plain:
        score = max(score, turn.cues.score)
    if not is_plain or match.is_verbatim:
        score = _adjust_score(score, match)
    if not is_plain and not turn_text.after_action:
        score = min(score, _NEARLY_SURE)
    score = round(score, 3)
    says_enough = len(ngrams(words)) >= _MIN_BEHAVIOUR_NGRAMS and bool(_VAGUE_WORDS.sub("", words))
    names_behaviour = turn.cues.names_behaviour or (says_enough and weights.names_behaviour(turn))
    return Assessment(score, score >= CANDIDATE_SCORE and names_behaviour)


def _adjust_score(score: float, match: AnswerMatch) -> float:
    """Move the score towards what a person answered for similar turns."""
    if match.weight < 0:
        return score + match.weight * max(score - _DENIED, 0)
    # "Run the tests" may have been a correction once, so a yes makes a low-scoring turn a candidate at most.
    ceiling = _CONFIRMED if score >= _MIN_SCORE_TO_CONFIRM else _NEARLY_SURE
    return score + match.weight * max(ceiling - score, 0)
