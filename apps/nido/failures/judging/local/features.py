"""Convert a turn into the features that the local judge's weights are fitted to."""

import re
import zlib
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from nido import datafiles
from nido.language.words.correction_cues import Assessment, assess_cues
from nido.language.words.detection import language_of_prose
from nido.language.words.lexicon import lexicon
from nido.language.words.prose import MASK, own_words

SLOTS = 2**17

# Only the start of each text is read: objections and apologies come first, and the rest is specific to the project.
_OPENING_LENGTHS = {"text": 400, "reply": 160, "thinking": 300}
_SHORT_LENGTH = 100
# An n-gram's value shrinks with the length of its text; at full value a hint would be fitted far more freely.
_HINT_VALUE = 0.3
_TOPICS = ("lasting", "one_off", "product", "practice", "choice", "craft")
# Japanese and Chinese have no spaces, so each of their characters is a token.
_TOKEN = re.compile(r"[a-z']+|[^\sa-z\d]")


@dataclass(frozen=True)
class TurnText:
    """A person's turn, with what the agent answered. `after_action` is false until the agent has done something."""

    text: str
    reply: str
    thinking: str
    kind: str
    after_action: bool


@dataclass(frozen=True)
class SparseVector:
    slots: NDArray[np.int32]
    values: NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    cues: Assessment
    wording: SparseVector
    topics: SparseVector  # the topics that the word lists found; only `names_behaviour` uses them


def extract_features(turn_text: TurnText) -> Features:
    cues = assess_cues(turn_text.text, turn_text.reply, kind=turn_text.kind, after_action=turn_text.after_action)
    text = opening_words(turn_text.text)
    openings = {
        "text": text,
        "reply": opening_words(turn_text.reply[:400], "reply"),
        "thinking": opening_words(turn_text.thinking[:600], "thinking"),
    }
    wording = {
        f"kind {turn_text.kind}": 1.0,
        "after action": float(turn_text.after_action),
        "length": min(len(text), _SHORT_LENGTH) / _SHORT_LENGTH,
        "long": float(len(text) == _OPENING_LENGTHS["text"]),
        "only pasted": float(not text),
        "thought": float(bool(turn_text.thinking)),
    }
    for part, words in openings.items():
        grams = ngrams(words)
        wording |= {f"{part}: {gram}": len(grams) ** -0.5 for gram in grams}
        wording |= {f"hint {part} {name}": _HINT_VALUE for name, hint in _hints()[part].items() if hint.search(words)}
    lists = lexicon(language_of_prose(text))
    topics = {f"topic {name}": 0.4 for name in _TOPICS if lists.matches(name, text)}
    topics["names behaviour"] = 0.5 * cues.names_behaviour
    return Features(cues, _hash_features(wording), _hash_features(topics))


def opening_words(text: str, part: str = "text") -> str:
    """Return the start of the writer's own words in lower case, with `_` for each piece of code or quotation."""
    return MASK.sub("_", " ".join(own_words(text).masked.lower().split())[: _OPENING_LENGTHS[part]])


def ngrams(words: str) -> list[str]:
    """Return the distinct tokens and pairs of tokens. `^` marks the start."""
    tokens = _TOKEN.findall(words)
    return list(dict.fromkeys([*tokens, *(f"{first} {second}" for first, second in pairwise(["^", *tokens]))]))


def _hash_features(named: dict[str, float]) -> SparseVector:
    # Hashed, so that the weights hold no vocabulary of the transcripts they were fitted on.
    slots = [zlib.crc32(name.encode()) % SLOTS for name in named]
    return SparseVector(np.array(slots, np.int32), np.array(list(named.values()), np.float32))


@cache
def _hints() -> dict[str, dict[str, re.Pattern[str]]]:
    parts = datafiles.read_toml(__file__, "hints.toml")
    return {
        part: {name: re.compile(re.sub(r"\s*\n\s*", "", source.strip())) for name, source in hints.items()}
        for part, hints in parts.items()
    }
