"""A narrow encoder learns from the default run as well as from the labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from erc_graph import nn
from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.dialogues import select
from erc_graph.data.scaling import Scaler
from erc_graph.devices import choose_device
from erc_graph.features import extract_features
from erc_graph.graph import DialogueGraph
from erc_graph.models.base import groups_of
from erc_graph.runs.network import Network
from erc_graph.training.finetuning import FineTuningTask

# Chosen on MELD's validation split.
_LABELS_WEIGHT, _ANSWERS_WEIGHT, _FEATURES_WEIGHT = 0.5, 2.0, 20.0


def teachers_data(data: PreparedData, config: Config) -> PreparedData:
    """The data as the default run would have it. The test split is left out, and not even read."""
    given = {name: getattr(config, name) for name in ("task", "seed", "past_only", "device")}
    seen = np.sort(np.concatenate([data.splits["train"], data.splits["val"]]))
    features = extract_features(
        select(data.corpus, seen),
        modalities=["text"],
        store=config.store,
        device=str(choose_device(config.device)),
        past_only=config.past_only,
    )
    dialogues, found = data.dialogues, features.vectors["text"]
    rows = np.sort(dialogues.rows(seen))
    scaler = Scaler.fit(found, rows.searchsorted(dialogues.rows(data.splits["train"])))
    text = np.zeros((len(dialogues.y), found.shape[1]), np.float32)
    text[rows] = scaler(found[np.arange(len(rows))])
    return replace(
        data,
        config=Config(**given, paper=False, progress=False),
        dialogues=replace(dialogues, vectors=dialogues.vectors | {"text": text}),
        scalers=data.scalers | {"text": scaler},
        sources=data.sources | features.sources,
        splits=data.splits | {"test": seen[:0]},
        linear_fits={},
    )


def with_lessons(data: PreparedData, taught: PreparedData, teacher: Network) -> PreparedData:
    """Give each training turn the teacher's probabilities, and its text features."""
    train, text = data.splits["train"], taught.dialogues.vectors["text"]
    rows, logits = np.sort(data.dialogues.rows(train)), teacher.predict(taught.dialogues, train)
    lessons = np.zeros((len(data.dialogues.y), data.target.width + text.shape[1]), np.float16)
    answers = data.target.likelihood.expected(torch.from_numpy(logits["logits"]))
    lessons[rows] = np.hstack([answers.numpy(), text[rows]])
    return replace(data, dialogues=replace(data.dialogues, lesson=lessons))


class TaughtTask(FineTuningTask):
    """Both heads learn the teacher's answers, and a map of the encoder's vectors its features.

    Those count for unlabelled turns too. Only the model's head also learns from the labels.
    """

    def __init__(self, model: Module, data: PreparedData, config: Config) -> None:
        super().__init__(model, data, config)
        width = np.asarray(data.dialogues.lesson).shape[1] - data.target.width
        self.imitation = nn.Linear(self.tuned.encoder.width, width)
        torch.nn.init.zeros_(self.imitation.weight)

    def head_groups(self) -> list[dict[str, Any]]:
        return [*super().head_groups(), *groups_of(self.imitation)]

    def label_losses(self, out: Any, y: Tensor) -> dict[str, Tensor]:
        return {"loss": _LABELS_WEIGHT * self.criterion(out.logits, y)}

    def turn_losses(self, out: Any, batch: DialogueGraph) -> dict[str, Tensor]:
        sizes = [self.target.width, self.imitation.out_features]
        answers, features = batch.lesson.float().nan_to_num().split(sizes, 1)
        heads = torch.stack([out.logits, out.encoder_logits]).float()
        by_answers = self.target.likelihood.losses(heads, answers).sum() / len(answers)
        by_features = (self.imitation(out.text) - features).square().mean(1) * batch.present[:, 0]
        return super().turn_losses(out, batch) | {
            "teacher_loss": _ANSWERS_WEIGHT * by_answers,
            "imitation_loss": _FEATURES_WEIGHT * by_features.mean(),
        }
