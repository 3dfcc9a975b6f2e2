"""Scoring and calibrating a trained model, which gives `metrics.json`."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch.nn.functional as F

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.answers import Answers
from erc_graph.data.batches import owners
from erc_graph.data.overlap import describe_overlap
from erc_graph.models.finetuned import FineTuned, mix
from erc_graph.runs.network import Network
from erc_graph.targets import Target
from erc_graph.targets.base import title
from erc_graph.training.linear import linear_fit, side_by_side
from erc_graph.training.ranks import Ranks

logger = logging.getLogger(__name__)

# A tie goes to the more even mix.
_MODEL_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)
_TURNS_AT_ONCE = 4096

_NOTES = {
    "val": "There was no validation data, so the last epoch was kept, probabilities are not "
    "calibrated and `val` is empty.",
    "test": "There was no test data, so `test` is empty.",
}


@dataclass(frozen=True)
class Outputs:
    """Labelled turns, with the logits of the model and of a linear classifier of each turn.

    The `baseline` of a fine-tuned model is its encoder's own head.
    """

    rows: np.ndarray
    y: np.ndarray
    dialogue: np.ndarray
    logits: np.ndarray
    baseline: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def headlines(self, logits: np.ndarray, target: Target, config: Config) -> dict[str, float]:
        """The scores of some logits on these turns, with the decoding fitted to them."""
        target = target.calibrated(self.y, logits, config) if config.tune_decisions else target
        return target.headlines(self.y, target.probabilities(logits))

    def answers(self, logits: np.ndarray, target: Target, data: PreparedData) -> Answers:
        probabilities = target.probabilities(logits)
        return data.exposure.answers(target, self.y, probabilities, self.dialogue, self.rows)


def outputs(network: Network, data: PreparedData, split: str, ranks: Ranks) -> Outputs:
    """Those of a split, each dialogue of which one process predicts."""
    mine, dialogues, own = data.splits[split], data.dialogues, None
    if ranks.size > 1:
        mine = mine[owners(dialogues, mine, ranks.size) == ranks.rank]
    if len(mine):
        heads, rows = network.predict(dialogues, mine), np.sort(dialogues.rows(mine))
        baseline = heads["encoder_logits"] if network.config.finetune else linear_logits(data, rows)
        columns = rows, dialogues.y[rows], dialogues.dialogue[rows], heads["logits"], baseline
        own = Outputs(*(column[data.target.is_labelled(columns[1])] for column in columns))
    return Outputs.joined([part for part in ranks.gather(own) if part])


def linear_logits(data: PreparedData, rows: np.ndarray) -> np.ndarray:
    weight, bias = (each[-1] for each in linear_fit(data))
    chunks = np.array_split(rows, -(-len(rows) // _TURNS_AT_ONCE))
    return np.concatenate([F.linear(side_by_side(data.dialogues, c), weight, bias) for c in chunks])


def final_metrics(
    network: Network, data: PreparedData, best_epoch: int, ranks: Ranks, val: Outputs | None = None
) -> tuple[Target, dict[str, Any], dict[str, dict[str, Answers]]]:
    """The target with its decoding fitted on validation alone, each held-out split's scores, and
    the answers on each split by the `run`, its `baseline` and any `model`.

    `val` stands in for the validation split after cross-validation.
    """
    config, model, empty = network.config, network.model, dict.fromkeys(_NOTES)
    metrics: dict[str, Any] = {"best_epoch": best_epoch, "notes": [], **empty}
    metrics["cross_validated"] = val is not None
    held_out: dict[str, Any] = dict(empty)
    answers: dict[str, dict[str, Answers]] = defaultdict(dict)
    trained = data.dialogues.y[data.dialogues.rows(data.splits["train"])]
    share, targets = 0.5, dict.fromkeys(["run", "baseline", "model"], data.target)
    metrics |= {
        name: dict(empty) for name in (["baseline", "model"] if config.finetune else ["baseline"])
    }

    def take_note(note: str) -> None:
        metrics["notes"].append(note)
        logger.warning(note)

    for split, note in _NOTES.items():
        found = outputs(network, data, split, ranks) if len(data.splits[split]) else None
        if (found := found or (val if split == "val" else None)) is None:
            if not (config.folds and split == "test"):
                take_note(note)
            continue
        heads = {"baseline": found.baseline, "run": found.logits}
        if config.finetune:
            share = _best_share(found, data.target, config) if split == "val" else share
            heads |= {"model": found.logits, "run": mix(found.logits, found.baseline, share)}
        for name, logits in heads.items():
            if split == "val":
                fitted = data.target.calibrated(found.y, logits, config)
                targets[name] = data.start.decoding(fitted) if data.start else fitted
            answers[name][split] = found.answers(logits, targets[name], data)
            # Held-out folds are the training split itself, and keep copies together.
            scores = answers[name][split].scores(data.target, "train" if found is val else split)
            metrics.get(name, metrics)[split] = scores
        held_out[split], first = (found.y, heads["run"]), data.target.shown[0]
        logger.info(
            "Epoch %d on %s: %s; a linear fit to each turn has %s %.*f",
            best_epoch,
            "held-out folds" if found is val else split,
            data.target.summary(metrics[split]),
            title(first),
            data.target.digits,
            metrics["baseline"][split][first],
        )
        if overlap := metrics[split].get("overlap"):
            take_note(f"In {split}, {describe_overlap(data.target, overlap)}.")
        if unlearnt := ", ".join(map(repr, data.target.unlearnt(trained, found.y))):
            take_note(f"In {split} but never in training, so not learnt: {unlearnt}.")
    if isinstance(model, FineTuned):
        model.model_share.fill_(share)
        metrics |= {"model_share": share, "encoder": metrics["baseline"]}
    target = targets["run"]
    return target, metrics | {"calibration": target.calibration(held_out)}, dict(answers)


def _best_share(found: Outputs, target: Target, config: Config) -> float:
    def score(share: float) -> float:
        logits = mix(found.logits, found.baseline, share)
        return found.headlines(logits, target, config)[config.monitor]

    return max(_MODEL_SHARES, key=score)
