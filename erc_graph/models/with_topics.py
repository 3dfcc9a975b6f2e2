"""TopicDiff for a model that knows nothing of it."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn import Module

from .. import ops
from ..graph import DialogueGraph
from ..nn import ModalityTopics
from .base import ModelOutput, TopicOptions, groups_of, with_wanted_edges


class WithTopics(Module):
    """Appends topics to each modality's features, and passes the graph on.

    Args:
        in_channels: The feature width of each modality.
        topicdiff: True, or arguments of `nn.ModalityTopics`.
        build: Makes the model, given the widths with the topics.
    """

    reads_edges = False  # they are weighed once the topics have joined

    def __init__(
        self,
        in_channels: Mapping[str, int],
        topicdiff: TopicOptions,
        build: Callable[[dict[str, int]], Module],
    ) -> None:
        super().__init__()
        self.topics = ModalityTopics(in_channels, **({} if topicdiff is True else topicdiff or {}))
        self.model = build(dict(self.topics.out_channels))

    def forward(self, graph: DialogueGraph) -> ModelOutput:
        names, given = list(self.topics.out_channels), graph.current_features()
        ragged = ops.Ragged([spec.length for spec in graph.specs], graph.speaker.device)
        present = graph.present[:, [graph.modalities.index(name) for name in names]]
        features, loss, logs = self.topics({name: given[name] for name in names}, present, ragged)
        graph, had_nodes = copy.copy(graph), "x" in graph
        graph.x = None
        graph.update(given | features)
        if had_nodes and len({graph[name].size(1) for name in graph.modalities}) == 1:
            graph.derive(x=graph.node_features())
        out = ModelOutput.of(self.model(with_wanted_edges(graph, self.model)))
        return ModelOutput(out.logits, torch.add(out.aux_loss, loss), out.logs | logs)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [*groups_of(self.model), *self.topics.parameter_groups()]
