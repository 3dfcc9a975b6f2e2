"""Scoring and calibrating a trained model, which gives `metrics.json`."""

import logging
from typing import Any

import numpy as np

from erc_graph.data import PreparedData
from erc_graph.data.batches import owners
from erc_graph.models.finetuned import FineTuned, mix
from erc_graph.runs.network import Network
from erc_graph.targets import Classification
from erc_graph.training.ranks import Ranks

logger = logging.getLogger(__name__)

# A tie goes to the more even mix.
_MODEL_SHARES = (0.5, 0.25, 0.75, 0.0, 1.0)

_NOTES = {
    "val": "There was no validation data, so the last epoch was kept, probabilities are not "
    "calibrated and `val` is empty.",
    "test": "There was no test data, so `test` is empty.",
}


def labelled_logits(
    network: Network, data: PreparedData, split: str, ranks: Ranks
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """`y` and each head's logits for a split's labelled turns. One process predicts a dialogue."""
    mine, dialogues, own = data.splits[split], data.dialogues, None
    if ranks.size > 1:
        mine = mine[owners(dialogues, mine, ranks.size) == ranks.rank]
    if len(mine):
        own = network.predict(dialogues, mine) | {"y": dialogues.y[np.sort(dialogues.rows(mine))]}
    parts = [part for part in ranks.gather(own) if part]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    known = data.target.is_labelled(y := joined.pop("y"))
    return y[known], {name: logits[known] for name, logits in joined.items()}


def final_metrics(
    network: Network, data: PreparedData, best_epoch: int, ranks: Ranks
) -> tuple[Classification, dict[str, Any]]:
    """The target with its decoding fitted on validation alone, and each held-out split's scores."""
    target, model, empty = data.target, network.model, dict.fromkeys(_NOTES)
    metrics: dict[str, Any] = {"best_epoch": best_epoch, "notes": [], **empty}
    errors: dict[str, Any] = dict(empty)
    if isinstance(model, FineTuned):
        metrics |= {"model_share": 0.5, "encoder": dict(empty), "model": dict(empty)}

    def scored(name: str, y: np.ndarray, logits: np.ndarray) -> dict[str, Any]:
        scores = target.scores(y, target.probabilities(logits))
        logger.info("%s on %s: %s", name, split, target.summary(scores))
        return scores

    for split, note in _NOTES.items():
        if not len(data.splits[split]):
            metrics["notes"].append(note)
            logger.warning(note)
            continue
        y, heads = labelled_logits(network, data, split, ranks)
        logits = heads["logits"]
        if isinstance(model, FineTuned):
            alone = heads["encoder_logits"]
            for head, own in {"encoder": alone, "model": logits}.items():
                metrics[head][split] = scored(f"The {head}'s head", y, own)
            if split == "val":
                metrics["model_share"] = _best_share(
                    target, y, logits, alone, network.config.monitor
                )
            logits = mix(logits, alone, metrics["model_share"])
        if split == "val":
            target = target.calibrated(y, logits)
        errors[split] = target.calibration_errors(y, logits)
        metrics[split] = scored(f"Epoch {best_epoch}", y, logits)
    if isinstance(model, FineTuned):
        model.model_share.fill_(metrics["model_share"])
    return target, metrics | {"calibration": {"temperature": target.temperature, **errors}}


def _best_share(
    target: Classification, y: np.ndarray, logits: np.ndarray, alone: np.ndarray, monitor: str
) -> float:
    def score(share: float) -> float:
        return target.headlines(y, target.probabilities(mix(logits, alone, share)))[monitor]

    return max(_MODEL_SHARES, key=score)
