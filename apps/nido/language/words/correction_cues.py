"""Score how likely a turn is a correction, from cues (typical phrases) in the turn and in the agent's reply."""

from dataclasses import dataclass
from math import prod

from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import Cue, Lexicon, lexicon
from nido.language.words.prose import own_words
from nido.language.words.rules import rule_from_correction

SURE_SCORE = 0.7
CANDIDATE_SCORE = 0.2

# People object at the start of a turn and agents concede at the start of a reply; later cues are mostly chance.
_TURN_OPENING = 600
_REPLY_OPENING = 240
_LEADING_SENTENCES = 2
# A long turn or a command's arguments are usually a specification, whose "do not" and "always" describe the product.
_LONG_TURN = 450
_SPECIFICATION_DISCOUNT = 0.7
# Stopping the agent is evidence in itself.
_TURN_KIND_WEIGHTS = {"refusal": 0.55, "queued": 0.2}
# So is an objection that states a rule.
_RULE_WEIGHT = 0.4


@dataclass(frozen=True)
class Assessment:
    score: float
    names_behaviour: bool = False

    @property
    def is_correction(self) -> bool:
        return self.score >= SURE_SCORE

    @property
    def is_candidate(self) -> bool:
        return CANDIDATE_SCORE <= self.score < SURE_SCORE


def assess_cues(text: str, reply: str, *, kind: str, after_action: bool) -> Assessment:
    """Score a turn. Until the agent has acted (`after_action`), only an instruction for the future counts."""
    prose = own_words(text)
    words = lexicon(language_of_prose(prose.masked))
    sentences = [words.remove("filler", words.remove("harmless", part)) for part in prose.sentences()]
    whole = "\n".join(sentences)
    opening = whole[:_TURN_OPENING]
    discount = _SPECIFICATION_DISCOUNT if len(whole) > _LONG_TURN or kind == "command" else 1.0

    cues = _matching_cues(words.cues["standing"], whole)
    if not after_action:
        score = discount * _combine_weights([cue.weight for cue in cues])
        return Assessment(score, _is_about_behaviour(cues, whole, words))

    cues += _matching_cues(words.cues["person"], opening)
    cue_score = discount * _combine_weights([cue.weight for cue in cues])
    interrupted = _TURN_KIND_WEIGHTS.get(kind, 0.0) if prose.masked.strip() else 0.0
    score = _combine_weights([cue_score, interrupted, _score_reply(reply)])
    if score < CANDIDATE_SCORE:
        return Assessment(score)
    if rule_from_correction(text, reply):
        return Assessment(_combine_weights([score, discount * _RULE_WEIGHT]), names_behaviour=True)
    return Assessment(score, _is_about_behaviour(cues, opening, words))


def _score_reply(reply: str) -> float:
    """Score how clearly the agent admits a mistake."""
    opening = "\n".join(own_words(reply[:_REPLY_OPENING]).sentences())
    return _combine_weights(
        [cue.weight for cue in _matching_cues(lexicon(language_of_prose(opening)).cues["agent"], opening)]
    )


def _is_about_behaviour(cues: list[Cue], text: str, words: Lexicon) -> bool:
    behaviour_cues = [cue for cue in cues if cue.about_behaviour]
    for position, sentence in enumerate(text.split("\n")):
        addresses_agent = bool(_matching_cues(behaviour_cues, sentence))
        if addresses_agent and words.matches("lasting", sentence):
            return True
        if words.matches("one_off", sentence) or words.matches("product", sentence):
            continue
        if addresses_agent and (words.matches("practice", sentence) or words.matches("choice", sentence)):
            return True
        if position < _LEADING_SENTENCES and words.matches("craft", sentence):
            return True
    return False


def _matching_cues(cues: list[Cue], text: str) -> list[Cue]:
    return [cue for cue in cues if cue.pattern.search(text)]


def _combine_weights(weights: list[float]) -> float:
    """Return the chance that at least one of several independent cues is right."""
    return round(1.0 - prod(1.0 - weight for weight in weights), 4)
