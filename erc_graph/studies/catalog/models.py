"""Every model, and a baseline without context: a linear fit to the same features."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from erc_graph.data import PreparedData
from erc_graph.data.answers import Answers
from erc_graph.models import list_models
from erc_graph.studies.plan import FROZEN, Outcome, Variant
from erc_graph.studies.study import Study
from erc_graph.training.linear import side_by_side, with_folds
from erc_graph.training.scoring import linear_logits

INVERSE_PENALTIES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0)


def logistic_regression(data: PreparedData) -> Outcome:
    """scikit-learn's, with `C` chosen on the validation split. A missing modality is its mean."""
    rows, y = _labelled_rows(data), data.dialogues.y
    x = {split: side_by_side(data.dialogues, own).numpy() for split, own in rows.items()}
    train = x.pop("train"), y[rows["train"]]
    fits = {
        c: LogisticRegression(alpha=1 / c, max_iter=2000).fit(*train) for c in INVERSE_PENALTIES
    }

    def probabilities(fit: LogisticRegression, split: str) -> np.ndarray:
        found = np.zeros((len(x[split]), data.target.width))
        found[:, fit.classes_] = fit.predict_proba(x[split])
        return found

    def score(fit: LogisticRegression) -> float:
        return data.target.headlines(y[rows["val"]], probabilities(fit, "val"))["weighted_f1"]

    best = max(fits, key=lambda c: score(fits[c]))
    return {"C": best}, {s: _answers(data, rows[s], probabilities(fits[best], s)) for s in x}


def linear_baseline(data: PreparedData) -> Outcome:
    """The fit that every run reports beside itself, for the tasks that are not classification."""
    data, rows = with_folds(data), _labelled_rows(data)
    logits = {split: linear_logits(data, own) for split, own in rows.items() if split != "train"}
    config = data.resolve(data.config)
    target = data.target.calibrated(data.dialogues.y[rows["val"]], logits["val"], config)
    data = replace(data, target=target)
    return {}, {s: _answers(data, rows[s], target.probabilities(z)) for s, z in logits.items()}


def _labelled_rows(data: PreparedData) -> dict[str, np.ndarray]:
    rows = {split: np.sort(data.dialogues.rows(d)) for split, d in data.splits.items() if len(d)}
    return {s: own[data.target.is_labelled(data.dialogues.y[own])] for s, own in rows.items()}


def _answers(data: PreparedData, rows: np.ndarray, probabilities: np.ndarray) -> Answers:
    y, dialogue = data.dialogues.y[rows], data.dialogues.dialogue[rows]
    return data.exposure.answers(data.target, y, probabilities, dialogue, rows)


class Models(Study):
    def variants(self) -> list[Variant]:
        given = self.planner.given
        networks = [Variant(m, given.model, {"model": m}, optional=True) for m in list_models()]
        name, fit = "linear", linear_baseline
        if given.task == "classification":
            name, fit = "logistic-regression", logistic_regression
        return [*networks, Variant(name, given.model, FROZEN if given.finetune else {}, fit=fit)]


STUDY = Models
