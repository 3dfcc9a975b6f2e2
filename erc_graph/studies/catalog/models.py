"""Every model, and a baseline without context: logistic regression on the same features."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from erc_graph.data import PreparedData
from erc_graph.errors import InputError
from erc_graph.models import list_models
from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study

INVERSE_PENALTIES = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 10.0)


def logistic_regression(data: PreparedData) -> dict[str, Any]:
    """Scores by split, with `C` chosen on the validation split. A missing modality is its mean."""
    if not (vectors := [data.dialogues.vectors[name] for name in data.in_channels]):
        raise InputError(
            "logistic regression needs feature vectors; leave it out with --variants '[!l]*'"
        )
    x, y, dialogue = {}, {}, {}
    for split, chosen in data.splits.items():
        rows = data.dialogues.rows(chosen)
        if len(rows := rows[data.target.is_labelled(data.dialogues.y[rows])]):
            x[split] = np.nan_to_num(np.hstack([v[rows] for v in vectors]))
            y[split], dialogue[split] = data.dialogues.y[rows], data.dialogues.dialogue[rows]
    train = x.pop("train"), y.pop("train")
    fits = (LogisticRegression(C=c, max_iter=2000).fit(*train) for c in INVERSE_PENALTIES)

    def judged(fit: LogisticRegression, split: str) -> tuple[np.ndarray, np.ndarray]:
        probabilities = np.zeros((len(y[split]), data.target.width))
        probabilities[:, fit.classes_] = fit.predict_proba(x[split])
        return y[split], probabilities

    best = max(fits, key=lambda fit: data.target.headlines(*judged(fit, "val"))["weighted_f1"])
    scores = {s: data.exposure.scores(data.target, s, *judged(best, s), dialogue[s]) for s in x}
    return {"C": best.C} | scores


class Models(Study):
    def variants(self) -> list[Variant]:
        networks = [Variant(name, "mmgcn", {"model": name}) for name in list_models()]
        return [*networks, Variant("logistic-regression", "mmgcn", fit=logistic_regression)]


STUDY = Models
