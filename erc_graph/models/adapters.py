"""Models behind the tensor arguments that PyTorch's and PyG's tools expect."""

import copy
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from .. import ops
from ..errors import InputError
from ..graph import DialogueGraph
from ..graph.inputs import Window, check_gamma, window_reach
from .base import DialogueModel
from .dialogues import Dialogues


class Explainable(torch.nn.Module):
    """A model and one graph as `logits = module(x, edge_index)`, for PyG's `Explainer`.

    Args:
        model: For edge masks, one that calls its layers on the graph's own edges, as MMGCN does.
        graph: What `x` and `edge_index` start from: `graph.node_features()` and its `edge_index`.

    Shapes:
        The logits have a row an utterance, so an explainer's `index` is an utterance's number.
    """

    def __init__(self, model: DialogueModel, graph: DialogueGraph) -> None:
        super().__init__()
        self.model, self.graph = model, copy.copy(graph)
        del self.graph.edge_weight  # models compute their own
        self.train(model.training)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        graph = self.graph.with_node_features(x)
        graph.edge_index = edge_index
        return self.model(graph).logits


class Exportable(torch.nn.Module):
    """A model on one dialogue of any length, for `torch.export`, `torch.compile` and `jit.trace`.

    It uses plain PyTorch operators, whose memory is quadratic in the length.

    Args:
        model: MMGCN, or another model that takes no step in Python for each utterance.
        gamma: As in `build_dialogue_graph`.
        window: As in `build_dialogue_graph`.

    Shapes:
        `[utterances, width]` for each modality, with rows of NaN where it is missing, and
        `[utterances]` slots as from `graph.speaker_slots`, to logits `[utterances, classes]`.
        A model that knows roles also takes `[utterances]` of those, as in a graph's `role`.
    """

    def __init__(
        self, model: DialogueModel, gamma: float = 0.7, window: Window | None = None
    ) -> None:
        super().__init__()
        check_gamma(gamma)
        if window is not None and not model.follows_window:
            raise InputError(f"{type(model).__name__} cannot follow a window; leave it out")
        self.model, self.gamma, self.reach = model, float(gamma), window_reach(window)
        self.train(model.training)

    def forward(
        self, features: Mapping[str, Tensor], speaker: Tensor, role: Tensor | None = None
    ) -> Tensor:
        one = ops.is_tracing()
        ragged = ops.OneSequence(speaker) if one else ops.Ragged([len(speaker)], speaker.device)
        return self.logits(ragged, features, speaker, role)

    def logits(
        self,
        ragged: ops.Ragged,
        features: Mapping[str, Tensor],
        speaker: Tensor,
        role: Tensor | None,
    ) -> Tensor:
        """As a call, for rows of one sequence, such as an `ops.NextRow`."""
        given = {name: features[name] for name in self.model.in_channels}
        present = ~torch.stack([x[:, 0] for x in given.values()], 1).isnan()
        shape = (np.array([value]) for value in (*self.reach, self.gamma))
        zeroed = {name: x.nan_to_num(0.0) for name, x in given.items()}
        dialogues = Dialogues(zeroed, speaker, ragged, ops.Topology(ragged, present, *shape), role)
        return self.model.run(dialogues).logits
