"""The fitted weights, their file, and the scores that they give. `tools/fit_local_judge.py` writes them."""

from dataclasses import dataclass, fields
from functools import cache
from math import exp
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nido.failures.judging.local.features import Features, SparseVector

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")

Numbers = NDArray[np.float32]


@dataclass(frozen=True)
class Weights:
    """The fitted numbers of the local judge. Each array is a linear model with its intercept last."""

    wording: Numbers  # whether a turn is worded like a correction
    behaviour: Numbers  # whether it is about the agent's way of working
    blend: Numbers  # the coefficients of the cue score and the wording's log-odds, then the intercept

    def score(self, turn: Features) -> float:
        blended = self.blend @ [turn.cues.score, _log_odds(self.wording, turn.wording), 1.0]
        return 1 / (1 + exp(-float(blended)))

    def names_behaviour(self, turn: Features) -> bool:
        return _log_odds(self.behaviour, turn.wording, turn.topics) > 0

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{part.name: getattr(self, part.name).astype(np.float16) for part in fields(self)})


@cache
def load_weights(path: Path = WEIGHTS_FILE) -> Weights:
    with np.load(path, allow_pickle=False) as stored:
        return Weights(**{name: stored[name].astype(np.float32) for name in stored.files})


def _log_odds(model: Numbers, *parts: SparseVector) -> float:
    return float(model[-1] + sum(model[part.slots] @ part.values for part in parts))
