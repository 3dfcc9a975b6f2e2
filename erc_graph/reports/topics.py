"""The utterances that are most typical of each of TopicDiff's topics."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from torch.nn import Module

from erc_graph.data.dialogues import DialogueSet
from erc_graph.nn import ModalityTopics, TopicDiff
from erc_graph.nn.topicdiff.topicdiff import ACTIVE_VARIANCE, TopicOutput
from erc_graph.reports.conversations import Conversations, Turn
from erc_graph.runs import Predictor

EXAMPLES = 3


@dataclass(frozen=True)
class Topic:
    number: int
    variance: float
    typical: list[Turn]

    @property
    def active(self) -> bool:
        return self.variance > ACTIVE_VARIANCE


def describe_topics(
    predictor: Predictor, data: DialogueSet, conversations: Conversations, dialogues: np.ndarray
) -> dict[str, list[Topic]]:
    """Each modality's topics over the turns of `dialogues`, the most varied first."""
    places = [(d, position) for d in dialogues for position in range(conversations.lengths[d])]
    turns = conversations.corpus.turns.reindex(columns=["text"], fill_value="")
    texts = turns["text"].to_numpy(object)[data.rows(dialogues)]
    described = {}
    for name, values in topic_values(predictor, data, dialogues).items():
        known = np.flatnonzero(values.any(1))  # a missing modality has topics of zero
        if not len(known):
            continue
        topics = []
        for number, column in enumerate(values[known].T, 1):
            ranked = known[np.argsort(-column, kind="stable")]
            distinct = ranked[~pd.Index(texts[ranked]).duplicated() | (texts[ranked] == "")]
            typical = [conversations.turn(*places[index]) for index in distinct[:EXAMPLES]]
            topics.append(Topic(number, float(column.var()), typical))
        described[name] = sorted(topics, key=lambda topic: -topic.variance)
    return described


def topic_values(
    predictor: Predictor, data: DialogueSet, dialogues: np.ndarray
) -> dict[str, np.ndarray]:
    """`[turns, topics]` in spoken order, from every `TopicDiff` that is given a row a turn."""
    modules = _topic_modules(predictor.model)
    if not modules:
        return {}
    found = defaultdict(list)

    def keep(names: list[str], module: TopicDiff, _: Any, out: TopicOutput) -> None:
        groups = out.topics if module.num_groups else out.topics[None]
        for name, topics in zip(names, groups, strict=True):
            if topics.dim() == 2:
                found[name].append(topics.float().cpu().numpy())

    with ExitStack() as hooks:
        for module, names in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(keep, names)))
        # One dialogue a call, so that the rows' order is known whatever the batching does.
        for one in dialogues[:, None]:
            predictor.network.predict(data, one)
    lengths = data.lengths(dialogues).tolist()
    return {
        name: np.concatenate(found[name])
        for name in dict.fromkeys([*data.vectors, *found])
        if [*map(len, found[name])] == lengths
    }


def _topic_modules(model: Module) -> dict[Module, list[str]]:
    """Each `TopicDiff` with a name for each of its groups: the modality, or else its own path."""
    modules: dict[Module, list[str]] = {}
    for path, part in model.named_modules():
        if isinstance(part, ModalityTopics):
            modules.update(zip(part.models, part.groups, strict=True))
        elif isinstance(part, TopicDiff):
            groups = [f"{path} {number + 1}" for number in range(part.num_groups or 0)]
            modules.setdefault(part, groups or [path])
    return modules
