"""Weigh the cues in a person's turn and in the agent's reply: is the turn a correction?"""

from dataclasses import dataclass
from math import prod

from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import Cue, Lexicon, lexicon
from nido.language.words.prose import own_words
from nido.language.words.rules import rule_from_correction

SURE = 0.7
DOUBTFUL = 0.2

# People object at the start of a turn and agents concede at the start of a reply; later cues are mostly chance.
_TURN_OPENING = 600
_REPLY_OPENING = 240
_LEADING_SENTENCES = 2
# A long turn or a command's arguments are usually a specification, whose "do not" and "always" describe the product.
_LONG_TURN = 450
_SPECIFICATION_DISCOUNT = 0.7
# Stopping the agent is evidence in itself.
_WEIGHT_OF_KIND = {"refusal": 0.55, "queued": 0.2}
# So is an objection that words a rule.
_WEIGHT_OF_A_RULE = 0.4


@dataclass(frozen=True)
class Assessment:
    score: float
    names_behaviour: bool = False

    @property
    def is_correction(self) -> bool:
        return self.score >= SURE

    @property
    def is_candidate(self) -> bool:
        return DOUBTFUL <= self.score < SURE


def assess(text: str, reply: str, *, kind: str, after_action: bool) -> Assessment:
    """`after_action` is false while the agent has done nothing to correct: only a standing instruction counts then."""
    prose = own_words(text)
    words = lexicon(language_of_prose(prose.masked))
    sentences = [words.without("filler", words.without("harmless", part)) for part in prose.sentences()]
    whole = "\n".join(sentences)
    opening = whole[:_TURN_OPENING]
    discount = _SPECIFICATION_DISCOUNT if len(whole) > _LONG_TURN or kind == "command" else 1.0

    cues = _found(words.cues["standing"], whole)
    if not after_action:
        score = discount * _combined([cue.weight for cue in cues])
        return Assessment(score, _is_about_conduct(cues, whole, words))

    cues += _found(words.cues["person"], opening)
    said = discount * _combined([cue.weight for cue in cues])
    interrupted = _WEIGHT_OF_KIND.get(kind, 0.0) if prose.masked.strip() else 0.0
    score = _combined([said, interrupted, _concession(reply)])
    if score < DOUBTFUL:
        return Assessment(score)
    if rule_from_correction(text, reply):
        return Assessment(_combined([score, discount * _WEIGHT_OF_A_RULE]), names_behaviour=True)
    return Assessment(score, _is_about_conduct(cues, opening, words))


def _concession(reply: str) -> float:
    opening = "\n".join(own_words(reply[:_REPLY_OPENING]).sentences())
    return _combined([cue.weight for cue in _found(lexicon(language_of_prose(opening)).cues["agent"], opening)])


def _is_about_conduct(cues: list[Cue], text: str, words: Lexicon) -> bool:
    conduct = [cue for cue in cues if cue.about_conduct]
    for position, sentence in enumerate(text.split("\n")):
        addresses_agent = bool(_found(conduct, sentence))
        if addresses_agent and words.finds("lasting", sentence):
            return True
        if words.finds("one_off", sentence) or words.finds("product", sentence):
            continue
        if addresses_agent and (words.finds("practice", sentence) or words.finds("choice", sentence)):
            return True
        if position < _LEADING_SENTENCES and words.finds("craft", sentence):
            return True
    return False


def _found(cues: list[Cue], text: str) -> list[Cue]:
    return [cue for cue in cues if cue.pattern.search(text)]


def _combined(weights: list[float]) -> float:
    """The chance that at least one of several independent cues is right."""
    return round(1.0 - prod(1.0 - weight for weight in weights), 4)
