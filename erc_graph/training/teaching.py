"""A narrow encoder learns from the default one as well as from the labels."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module

from erc_graph import nn
from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.dialogues import DialogueSet, select
from erc_graph.data.scaling import Scaler
from erc_graph.devices import choose_device
from erc_graph.features import extract_features
from erc_graph.graph import DialogueGraph
from erc_graph.training.finetuning import FineTuningTask
from erc_graph.training.linear import linear_fit, linear_logits
from erc_graph.training.task import Task, groups_of

logger = logging.getLogger(__name__)

# Beside the labels' loss, at 1. Chosen on MELD's validation split.
_ANSWERS_WEIGHT, _FEATURES_WEIGHT = 3.0, 20.0


def with_lessons(data: PreparedData, config: Config) -> PreparedData:
    """Give each training turn the frozen encoder's features, and a linear fit's probabilities.

    The data is `with_folds`. The teacher sees no other split.
    """
    logger.info("Reading the training text with the teacher")
    train, dialogues = data.splits["train"], data.dialogues
    rows, corpus = np.sort(dialogues.rows(train)), select(data.corpus, train)
    features = extract_features(
        corpus,
        modalities=["text"],
        store=config.store,
        device=str(choose_device(config.device)),
        past_only=config.past_only,
    )
    scalers = {"text": Scaler.fit(features.vectors["text"], every := np.arange(len(rows)))}
    taught = DialogueSet.from_corpus(corpus, features.vectors, scalers, data.target, data.roles)
    taught = replace(taught, fold=np.asarray(dialogues.fold)[rows])
    own = replace(
        data,
        dialogues=taught,
        sources=features.sources,
        splits={"train": taught.numbers},
        linear_fits={},
    )
    answers = data.target.probabilities(linear_logits(linear_fit(own), taught, every))
    lessons = np.zeros((len(dialogues.y), answers.shape[1] + own.in_channels["text"]), np.float16)
    lessons[rows] = np.hstack([answers, taught.vectors["text"][every]])
    return replace(data, dialogues=replace(dialogues, lesson=lessons))


class TaughtTask(FineTuningTask):
    """The encoder's head learns the teacher's answers, and a map of its own the teacher's features.

    Both count for every turn that has text, labelled or not. The model learns from the labels.
    """

    label_losses = Task.label_losses

    def __init__(self, model: Module, data: PreparedData, config: Config) -> None:
        super().__init__(model, data, config)
        width = np.asarray(data.dialogues.lesson).shape[1] - data.target.width
        self.imitation = nn.Linear(self.tuned.encoder.width, width)
        torch.nn.init.zeros_(self.imitation.weight)

    def head_groups(self) -> list[dict[str, Any]]:
        return [*super().head_groups(), *groups_of(self.imitation)]

    def turn_losses(self, out: Any, batch: DialogueGraph) -> dict[str, Tensor]:
        sizes = [self.target.width, self.imitation.out_features]
        answers, features = batch.lesson.float().nan_to_num().split(sizes, 1)
        spoken = batch.present[:, 0]
        by_answers = F.cross_entropy(out.encoder_logits, answers, reduction="none")
        by_features = (self.imitation(out.text) - features).square().mean(1)
        return super().turn_losses(out, batch) | {
            "teacher_loss": _ANSWERS_WEIGHT * (by_answers * spoken).mean(),
            "imitation_loss": _FEATURES_WEIGHT * (by_features * spoken).mean(),
        }
