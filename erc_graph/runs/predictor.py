"""A trained model that labels and scores raw conversations."""

import logging
import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import Module

from erc_graph.config import CUSTOM
from erc_graph.data.dialogues import DialogueSet, select
from erc_graph.data.recall import Acquaintance
from erc_graph.data.roles import with_roles
from erc_graph.data.text_layers import with_text_layers
from erc_graph.devices import choose_device
from erc_graph.errors import InputError, MissingColumnError
from erc_graph.features import FeatureReader, widths
from erc_graph.features.context import ContextEncoder, Turn
from erc_graph.features.inputs import has_raw
from erc_graph.features.lines import is_present, without
from erc_graph.features.transcription import transcribed
from erc_graph.io import Corpus, prediction_table, read_corpus, write_predictions
from erc_graph.io.predictions import check_output
from erc_graph.io.writing import check_path
from erc_graph.models.finetuned import FineTuned
from erc_graph.nn import DialogueEncoder
from erc_graph.runs.encoder import rebuild
from erc_graph.runs.folder import Run
from erc_graph.runs.network import ModelFactory, Network, build_model, load_weights
from erc_graph.runs.stream import Stream
from erc_graph.targets import Classification

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Predictor:
    """A trained model with its feature extractors and scaling, from `train` or `load`.

    Each method reads anything that `read_corpus` does, or a recording, and takes these options:

    - `split`: `train`, `val`, `test` or `all`.
    - `allow_missing`: accept a table in which no turn has one of the run's modalities. Turns given
      as dicts may always leave modalities out.
    - `columns`, `vectors`, `recording`: as in `read_corpus`.

    Attributes:
        model: The `torch.nn.Module`.
        config: Every setting of the run.
        label_names: The classes, in the order of the model's outputs.
        roles: The speakers whom the run knows by name. All others are alike to it.
        metrics: The content of `metrics.json`.
        history: A record for each epoch.
    """

    def __init__(
        self,
        run: Run,
        model: Module,
        *,
        extractors: Mapping[str, Any] | None = None,
        store: Path | None = None,
    ) -> None:
        self.run, self.config, self.target = run, run.config, run.target
        self.network = Network(model, run.config, run.target.width).eval()
        self.label_names, self.roles = run.target.names, run.roles or []
        self.metrics, self.history = run.metrics, run.history
        self._device = str(next(model.parameters()).device)
        self._reader = FeatureReader(
            run.sources,
            extractors=extractors,
            store=store,
            device=self._device,
            text_encoder=run.encoder.get("model", ""),
        )
        self._reported_missing: set[str] = set()

    @property
    def model(self) -> Module:
        return self.network.model

    @model.setter
    def model(self, model: Module) -> None:
        self.network.model = model

    def __repr__(self) -> str:
        modalities = list(self.run.sources)
        return f"Predictor({self.config.model!r}, {modalities=}, label_names={self.label_names})"

    def predict(self, data: Any, **options: Any) -> list[Any]:
        """A `Prediction` for each turn, in input order; for a list of dialogues, a list of each."""
        if isinstance(data, list | tuple) and not data:
            return []
        turns = self.target.predictions(
            self.probabilities(self.encode(*self.read(data, **options)))
        )
        nested = isinstance(data, list | tuple) and all(isinstance(d, list | tuple) for d in data)
        if nested and sum(map(len, data)) == len(turns):
            remaining = iter(turns)
            return [list(islice(remaining, len(dialogue))) for dialogue in data]
        return turns

    def predict_table(self, data: Any, **options: Any) -> pd.DataFrame:
        """The input's columns, then `prediction`, then a probability for each class."""
        corpus, allow_missing = self.read(data, **options)
        return prediction_table(corpus, *self._label(corpus, allow_missing), self.label_names)

    def write_predictions(self, data: Any, out: PathLike, **options: Any) -> None:
        """Write `predict_table` to a csv, tsv, xlsx, json or jsonl file."""
        check_path(out)
        corpus, allow_missing = self.read(data, **options)
        path = check_output(corpus, out)
        write_predictions(corpus, *self._label(corpus, allow_missing), self.label_names, path)
        logger.info("Wrote %d predictions to %s", len(corpus), path)

    def evaluate(self, data: Any, *, split: str | None = None, **options: Any) -> dict[str, Any]:
        """The scores of `metrics.json` on labelled data, and the name of the `split` scored.

        By default that is the test split. If there is none, it is every dialogue that the run
        neither trained nor validated on, under whatever id. Where such dialogues are scored all the
        same, `overlap` counts them and has the scores without them.
        """
        everything, allow_missing = self.read(data, labels=True, **options)
        met = self.recognise(everything)
        if split is None:
            split, chosen = met.dialogues_to_score()
            logger.info("Scoring the %s dialogues: %d of %d", split, len(chosen), len(met.groups))
            if split == "train":
                logger.warning("This is training data; the scores say nothing about new data")
        else:
            chosen = met.dialogues_in(split)
        corpus = select(everything, chosen)
        if (corpus.turns["label"] == "").all():
            raise InputError(f"{corpus.turns['file'].iat[0]}: no {split} turn has a label")
        dialogues = self.encode(corpus, allow_missing)
        rows = np.flatnonzero(self.target.is_labelled(dialogues.y))
        scored = dialogues.y, self.probabilities(dialogues), chosen[dialogues.dialogue]
        y, probabilities, dialogue = (column[rows] for column in scored)
        answers = met.answers(self.target, y, probabilities, dialogue, rows)
        return {"split": split} | answers.scores(self.target, split)

    def require_classes(self, purpose: str) -> Classification:
        """The target, for what works only with one class a turn."""
        if not isinstance(self.target, Classification):
            raise InputError(
                f"{purpose} needs one class a turn, and this run's task is {self.config.task}"
            )
        return self.target

    def recognise(self, corpus: Corpus) -> Acquaintance:
        """Which dialogues of a corpus from `read` the run has met, and in which split."""
        return Acquaintance.of(corpus, self.run.splits, self.run.memory)

    def stream(self) -> Stream:
        """Start a conversation to label one turn at a time. The run must be `past_only`."""
        return Stream(self)

    def encode(
        self, corpus: Corpus, allow_missing: bool = False, allow_empty: bool = False
    ) -> DialogueSet:
        """The scaled features of a corpus from `read`; the options are `FeatureReader`'s."""
        vectors = self._reader(
            with_text_layers(corpus, self.config), allow_missing, allow_empty
        ).vectors
        return DialogueSet.from_corpus(corpus, vectors, self.run.scalers, self.target, self.roles)

    @property
    def context_encoder(self) -> ContextEncoder | DialogueEncoder | None:
        """What reads a turn's text along with the other turns, if anything does."""
        if isinstance(self.model, FineTuned):
            return self.model.encoder
        encoder = self._reader.extractors.get("text")
        return encoder if isinstance(encoder, ContextEncoder) else None

    def text_rows(self, lines: np.ndarray) -> np.ndarray:
        """What the model gets for one dialogue's lines, by `context_encoder`. Nothing is stored."""
        if not isinstance(encoder := self.context_encoder, ContextEncoder):
            return lines
        dialogue = [*map(str, lines)]
        vectors = encoder.extract([Turn(dialogue, i) for i in range(len(lines))])
        return self.run.scalers["text"](without(vectors, ~is_present(lines)))

    def check_language(self, texts: Sequence[str]) -> None:
        """Warn, once for each, of languages that the text encoder cannot read."""
        self._reader.check_language(texts)

    def probabilities(self, dialogues: DialogueSet) -> np.ndarray:
        """`[turns, classes]` in input order, calibrated: what every prediction shows."""
        return self.calibrated(self.network.predict(dialogues, dialogues.numbers)["logits"])

    def calibrated(self, logits: np.ndarray) -> np.ndarray:
        if np.isnan(probabilities := self.target.probabilities(logits)).any():
            raise InputError("the model answers NaN, so its weights are damaged; train again")
        return probabilities

    def _label(self, corpus: Corpus, allow_missing: bool) -> tuple[list[str], np.ndarray]:
        probabilities = self.probabilities(self.encode(corpus, allow_missing))
        return self.target.labels(probabilities), probabilities

    def read(
        self,
        data: Any,
        *,
        split: str = "all",
        allow_missing: bool = False,
        columns: Mapping[str, str] | None = None,
        **reading: Any,
    ) -> tuple[Corpus, bool]:
        """The corpus as this run reads it, and whether it may lack a modality."""
        usual: dict[str, Any] = {
            name: getattr(self.config, name) for name in ("task", "m3ed_split")
        }
        usual["modalities"] = list(self.run.sources)
        data, heard = transcribed(data, self._device)
        reading = {"labels": False} | usual | heard | reading
        corpus = self._read_corpus(data, columns or {}, reading)
        if self.run.roles is not None:
            corpus = with_roles(corpus, self.roles)
        if split != "all":
            corpus = select(corpus, self.recognise(corpus).dialogues_in(split))
        if isinstance(data, list | tuple | Mapping):
            self._report_missing(corpus)
            allow_missing = True
        return corpus, allow_missing

    def _report_missing(self, corpus: Corpus) -> None:
        for modality in sorted(
            self.run.sources.keys() - {*corpus.vectors} - self._reported_missing
        ):
            if not has_raw(corpus, modality):
                self._reported_missing.add(modality)
                logger.warning("The turns have no %s; predicting without it", modality)

    def _read_corpus(self, data: Any, columns: Mapping[str, str], reading: dict) -> Corpus:
        """Read with the run's own column names, as far as the data has such columns."""
        # That the training table was a single dialogue says nothing about this one.
        usual = {k: v for k, v in self.config.columns.items() if v or k != "dialogue"}
        while True:
            try:
                mapping = usual | dict(columns)
                return read_corpus(data, columns=mapping, label_names=self.label_names, **reading)
            except MissingColumnError as error:
                if error.role in columns or usual.pop(error.role, None) is None:
                    raise


def load(
    run: PathLike,
    *,
    device: str = "auto",
    model: ModelFactory | None = None,
    extractors: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
) -> Predictor:
    """Load a run folder. No code is stored in one, so none is run.

    Args:
        run: The folder that `train` wrote.
        device: `cpu`, `cuda` or `cuda:N`; by default CUDA if there is one.
        model: For a run of your own module, the same factory that `train` was given.
        extractors: Your own extractors again, or the new place of an encoder's folder.
        store: The folder that keeps extracted features; by default in the user's cache.
    """
    stored = Run.read(Path(run).expanduser())
    if model is not None and stored.config.model != CUSTOM:
        raise InputError(f"{run}: holds the built-in {stored.config.model}; leave out `model`")
    in_channels = widths(stored.sources)
    with torch.random.fork_rng(devices=[]):
        encoder = rebuild(stored.encoder, stored.weights) if stored.config.finetune else None
        network = build_model(
            stored.config, in_channels, stored.target.width, model, encoder, stored.roles or ()
        )
    load_weights(network, stored.weights, run)
    # A buffer of the user's own model may be a mask of infinities.
    checked = stored.weights if model is None else dict(network.named_parameters())
    for name, weight in checked.items():
        if not weight.isfinite().all():
            raise InputError(f"{run}: {name} holds NaN or infinity; restore the run or train again")
    network.to(choose_device(device))
    return Predictor(stored, network, extractors=extractors, store=Path(store) if store else None)
