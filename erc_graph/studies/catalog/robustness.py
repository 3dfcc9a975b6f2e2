"""Scores with modalities missing at test time, at GCNet's rates (Lian et al. 2023)."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from erc_graph.data import DialogueSet, PreparedData
from erc_graph.data.answers import Answers
from erc_graph.data.dialogues import select
from erc_graph.errors import InputError
from erc_graph.features.lines import is_present, without
from erc_graph.runs import Predictor
from erc_graph.studies.plan import Job, Variant
from erc_graph.studies.plots import draw_curves
from erc_graph.studies.study import Study
from erc_graph.targets.base import title

RATES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)


def hidden_cells(present: np.ndarray, rate: float, seed: int) -> np.ndarray:
    """That share of the true cells of `[turns, modalities]`, as far as each turn keeps one.

    A higher rate hides all that a lower one does.
    """
    random = np.random.default_rng(seed)
    kept = (random.random(present.shape) + present).argmax(1)
    free = np.flatnonzero(present & (np.arange(present.shape[1]) != kept[:, None]))
    hidden = np.zeros(present.shape, bool)
    hidden.flat[random.permutation(free)[: round(rate * present.sum())]] = True
    return hidden


def with_missing(predictor: Predictor, data: PreparedData) -> dict[str, Answers]:
    """The answers at each rate. All models and seeds lose the same inputs."""
    answers = {}
    for split in ("val", "test"):
        if not len(chosen := data.splits[split]):
            continue
        rows, corpus = np.sort(data.dialogues.rows(chosen)), select(data.corpus, chosen)
        vectors = {name: values[rows] for name, values in data.dialogues.vectors.items()}
        y, speaker, role = (getattr(data.dialogues, k)[rows] for k in ("y", "speaker", "role"))
        whole = DialogueSet(dict(vectors), speaker, y, corpus.order, corpus.ptr, role)
        present = np.stack([is_present(values) for values in vectors.values()], 1)
        known = data.target.is_labelled(y)
        for rate in RATES[1:]:
            masks = dict(
                zip(vectors, hidden_cells(present, rate, data.config.split_seed).T, strict=True)
            )
            left = {name: without(values, masks[name]) for name, values in vectors.items()}
            if predictor.context_encoder:  # or the other turns' vectors would hold the hidden words
                turns = corpus.turns.drop(columns=["audio", "video"], errors="ignore")
                silenced = replace(
                    corpus, turns=turns.assign(text=turns["text"].mask(masks["text"], ""))
                )
                text = predictor.encode(silenced, allow_missing=True, allow_empty=True).vectors[
                    "text"
                ]
                left["text"] = text[np.arange(len(rows))]
            found = predictor.probabilities(replace(whole, vectors=dict(left)))
            columns = y, found, data.dialogues.dialogue[rows], rows
            answers[f"{rate:g}/{split}"] = data.exposure.answers(
                predictor.target, *(column[known] for column in columns)
            )
    return answers


class Robustness(Study):
    """The user's model beside GCNet, which is built for this. Each trains once for all rates."""

    def variants(self) -> list[Variant]:
        if len(self.modalities) < 2:
            raise InputError(
                f"every turn keeps one modality, and {self.planner.name} has only "
                f"{self.modalities[0]}; the robustness study needs two or more"
            )
        own = self.planner.given.model
        return [
            Variant(
                f"{model}-{rate:g}",
                f"{model}-0",
                {"model": model},
                model,
                rate,
                optional=model != own,
                probe=with_missing,
                condition=f"{rate:g}" if rate else "",
            )
            for model in dict.fromkeys([own, "gcnet"])
            for rate in RATES
        ]

    def published(self, job: Job) -> float | None:
        return None

    def draw(self, figure: Any, summary: pd.DataFrame, runs: pd.DataFrame) -> None:
        figure.set_size_inches(7.5, 4.5)
        axes, metric = figure.subplots(), self.metric(summary)
        draw_curves(axes, summary, metric, spread=0.005)
        axes.set(xlabel="share of modalities missing", ylabel=title(metric))


STUDY = Robustness
