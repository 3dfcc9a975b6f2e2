"""Scoring a recipe by training it once for each fold."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.answers import Answers
from erc_graph.data.folds import each_fold
from erc_graph.runs import Predictor
from erc_graph.training.ranks import Ranks

logger = logging.getLogger(__name__)


class Trained(NamedTuple):
    """A run, and the answers behind its scores: by who answered, and then by split."""

    predictor: Predictor
    answers: dict[str, dict[str, Answers]]


def scores_by_folds(
    data: PreparedData, given: Config, train: Callable[[PreparedData], Trained], ranks: Ranks
) -> dict[str, Any]:
    """For `metrics.json`: each of the `folds`' scores, and as `test` those of all their turns."""
    folds, tested, remaining = {}, [], each_fold(data, given)
    while True:
        with ranks.first_then_rest():
            name, fold = next(remaining, ("", None))
        if fold is None:
            break
        logger.info("Fold %s", name)
        predictor, answers = train(fold)
        folds[name] = predictor.metrics["test"]
        tested.append({head: by_split["test"] for head, by_split in answers.items()})
    pooled = {
        head: {"test": Answers.joined([fold[head] for fold in tested]).scores(data.target, "test")}
        for head in tested[0]
    }
    if "model" in pooled:
        pooled["encoder"] = pooled["baseline"]
    logger.info("Over %d folds: %s", len(folds), data.target.summary(pooled["run"]["test"]))
    return pooled.pop("run") | pooled | {"folds": folds}
