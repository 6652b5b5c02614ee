#!/usr/bin/env python3
"""Fit the local judge's weights, write them into the package, and print how well they do.

    fit_local_judge.py DATA_FOLDER

The folder holds transcripts/<repository>/ and transcripts-labels.jsonl. Needs the `fit` extra.
Thresholds come from leaving out one development repository at a time. The held-out repositories are only reported on.
"""

import argparse
import json
import tomllib
from dataclasses import dataclass, replace
from math import log
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]

from nido.failures.judging.local.features import SLOTS, SparseVector, TurnText, extract_features
from nido.failures.judging.local.judge import judge_with
from nido.failures.judging.local.weights import WEIGHTS_FILE, Numbers, Weights, load_weights
from nido.formats.transcripts.reader import read_transcript
from nido.language.words.correction_cues import CANDIDATE_SCORE, SURE_SCORE, Assessment

HELD_OUT = ("cipher-box", "chkit", "agentv", "repiq", "cee")
INVENTED = "invented"

# Shares of the cue score and the wording. They are set, not fitted: the word lists were written from the
# development repositories, so a fit would trust them too much. The models never see the cue score, for that reason too.
SHARES = (4.0, 1.0)
# Thresholds. The goals on new repositories: recall 0.35, and 0.80 with candidates while showing at most 35% of turns.
# The word lists fire less often there than where they were written, hence a margin of 0.20 in recall.
RECALL_WHEN_SURE = 0.55
SHARE_SHOWN = 0.35
# An unsure turn leans towards a correction; one team wrote most of the turns and must not drown the rest.
WEIGHT_OF_UNSURE = 0.2
WEIGHT_OF_LARGEST = 0.6


@dataclass(frozen=True)
class Example:
    repository: str
    turn_text: TurnText
    label: str
    durable: bool

    @property
    def is_scored(self) -> bool:
        return self.label == "correction" or (self.label == "other" and not self.durable)


def load_labelled(folder: Path) -> list[Example]:
    rows = map(json.loads, (folder / "transcripts-labels.jsonl").read_text(encoding="utf-8").splitlines())
    labels = {(row["path"], row["line"]): row for row in rows}
    examples = []
    for path in sorted({path for path, _ in labels}):
        for turn in read_transcript(folder / "transcripts" / path).excerpt.turns:
            if not turn.withdrawn and (row := labels.get((path, turn.line))):
                turn_text = TurnText(
                    turn.text, turn.reply, turn.thinking, turn.kind, bool(turn.actions or turn.agent_said)
                )
                examples.append(Example(path.split("/")[0], turn_text, row["label"], bool(row["durable"])))
    return examples


def load_invented() -> list[Example]:
    groups = tomllib.loads(Path(__file__).with_name("local_judge_examples.toml").read_text(encoding="utf-8"))
    examples = []
    for group, lines in groups.items():
        for line in lines.strip().splitlines():
            text, _, reply = line.partition(" => ")
            label = "other" if group == "other" else "correction"
            examples.append(Example(INVENTED, TurnText(text, reply, "", "prompt", True), label, group == "durable"))
    return examples


def matrix(rows: list[SparseVector]) -> Any:
    starts = np.cumsum([0, *(len(row.slots) for row in rows)])
    values, slots = np.concatenate([row.values for row in rows]), np.concatenate([row.slots for row in rows])
    return csr_matrix((values, slots, starts), shape=(len(rows), SLOTS))


def fit_regression(
    rows: Any, answers: NDArray[np.bool_], weights: NDArray[np.float64], inverse_penalty: float
) -> Numbers:
    used = weights > 0
    model = LogisticRegression(C=inverse_penalty, solver="liblinear", intercept_scaling=5, random_state=0)
    model.fit(rows[used], answers[used], sample_weight=weights[used])
    return np.append(model.coef_[0], model.intercept_).astype(np.float32)


def calibrate(parts: NDArray[np.float64], is_correction: NDArray[np.bool_]) -> Numbers:
    """Scale and shift the blend so that its two thresholds fall on the scores DOUBTFUL and SURE."""
    blend = parts @ SHARES
    doubtful, sure = np.quantile(blend, 1 - SHARE_SHOWN), np.quantile(blend[is_correction], 1 - RECALL_WHEN_SURE)
    low, high = (log(score / (1 - score)) for score in (CANDIDATE_SCORE, SURE_SCORE))
    scale = (high - low) / (sure - doubtful)
    return np.array([*(scale * share for share in SHARES), low - scale * doubtful], np.float32)


def fit(examples: list[Example]) -> tuple[Weights, dict[str, Weights]]:
    """Return the weights fitted to all examples, and for each repository those fitted to all the others."""
    read = [extract_features(example.turn_text) for example in examples]
    wording = matrix([turn.wording for turn in read])
    with_topics = wording + matrix([turn.topics for turn in read])
    repository = np.array([example.repository for example in examples])
    label = np.array([example.label for example in examples])
    durable = np.array([example.durable for example in examples])
    scored = np.array([example.is_scored for example in examples])
    names = sorted(set(repository) - {INVENTED})
    largest = max(names, key=lambda name: (repository == name).sum())
    trust = np.where(scored, 1, WEIGHT_OF_UNSURE) * np.where(repository == largest, WEIGHT_OF_LARGEST, 1)
    has_subject = (label == "correction") | ((label == "other") & durable)

    def fit_without(name: str) -> Weights:
        kept = repository != name
        behaviour = fit_regression(with_topics, durable, 1.0 * (has_subject & kept), inverse_penalty=2)
        return Weights(
            wording=fit_regression(wording, label != "other", trust * kept, inverse_penalty=3),
            behaviour=behaviour,
            blend=np.zeros(0, np.float32),
        )

    folds = {name: fit_without(name) for name in names}
    parts = np.zeros((len(examples), 2))
    parts[:, 0] = [turn.cues.score for turn in read]
    for name, fold in folds.items():
        own = repository == name
        parts[own, 1] = wording[own] @ fold.wording[:-1] + fold.wording[-1]
    real = scored & (repository != INVENTED)
    blend = calibrate(parts[real], label[real] == "correction")
    return replace(fit_without(""), blend=blend), {name: replace(fold, blend=blend) for name, fold in folds.items()}


def report(title: str, examples: list[Example], results: list[Assessment]) -> None:
    true = np.array([example.label == "correction" for example in examples])
    durable = np.array([example.durable for example in examples])
    sure = np.array([result.is_correction for result in results])
    shown = sure | [result.is_candidate for result in results]
    named = sure & [result.names_behaviour for result in results]
    print(
        f"{title}: precision {true[sure].mean():.2f}, recall {sure[true].mean():.2f},"
        f" with candidates {shown[true].mean():.2f}, shown {shown.mean():.2f};"
        f" behaviours: precision {durable[named].mean():.2f}, recall {named[durable].mean():.2f}"
        f" ({true.sum()} corrections in {len(examples)} turns)"
    )


def evaluate(title: str, examples: list[Example], weights_for: dict[str, Weights]) -> None:
    groups = {name: [one for one in examples if one.repository == name and one.is_scored] for name in weights_for}
    scored = [example for group in groups.values() for example in group]
    if not scored:
        return
    report(f"{title}, word lists alone", scored, [extract_features(example.turn_text).cues for example in scored])
    results = [
        result
        for name, group in groups.items()
        for result in judge_with(weights_for[name], [example.turn_text for example in group])
    ]
    report(f"{title}, fitted", scored, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    examples = load_labelled(parser.parse_args().data)
    development = [example for example in examples if example.repository not in HELD_OUT]
    weights, folds = fit(development + load_invented())
    weights.save(WEIGHTS_FILE)
    print(f"wrote {WEIGHTS_FILE.name}, {WEIGHTS_FILE.stat().st_size // 1024} kB")
    evaluate("development, each left out", development, folds)
    evaluate("held out", examples, dict.fromkeys(HELD_OUT, load_weights()))


if __name__ == "__main__":
    main()
