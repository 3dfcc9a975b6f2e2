"""A batch as models see it, checked against what they expect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .. import ops
from ..errors import InputError
from ..graph import DialogueGraph
from ..ops.adjacency import edge_weights

_CHANGED_WEIGHTS = (
    "edge_weight was changed, but models recompute weights from their encoded nodes; "
    "change edge_index alone and `del graph.edge_weight`, or use nn.GCNIIConv directly"
)


@dataclass(frozen=True)
class Dialogues:
    """The utterances of a batch, dialogue after dialogue.

    Attributes:
        features: `[utterances, width]` for each of the model's modalities; missing rows are zero.
        speaker: `[utterances]`, slots local to each dialogue.
        ragged: Which rows form each dialogue.
        topology: The graph among the model's modalities, listed only if it has to be.
        role: `[utterances]`, each speaker's role from 1, or 0; `None` if nobody has one.
        fold: `[utterances]`, in training: which of a `DirectPath`'s fits left each one out.
        y: The graph's labels, for a model that has losses of its own.
    """

    features: dict[str, Tensor]
    speaker: Tensor
    ragged: ops.Ragged
    topology: ops.Topology | ops.EdgeList
    role: Tensor | None = None
    fold: Tensor | None = None
    y: Tensor | None = None

    @property
    def present(self) -> Tensor:
        """`[utterances, modalities]`: which turns have which modalities."""
        return self.topology.present

    def has(self, modality: str) -> Tensor:
        """`[utterances]`: one column of `present`."""
        return self.present[:, list(self.features).index(modality)]

    def as_type(self, dtype: torch.dtype) -> Self:
        if all(x.dtype == dtype for x in self.features.values()):
            return self
        return replace(self, features={name: x.to(dtype) for name, x in self.features.items()})

    @classmethod
    def from_graph(
        cls, graph: DialogueGraph, in_channels: Mapping[str, int], list_edges: bool = False
    ) -> Self:
        if not isinstance(graph, DialogueGraph) or not graph.specs:
            raise InputError(
                "models take graphs from build_dialogue_graph, alone or batched; "
                f"got {type(graph).__name__}"
            )
        specs, modalities = graph.specs, graph.modalities
        ragged = ops.Ragged([spec.length for spec in specs], graph.speaker.device)
        _check_nodes(graph, ragged.num_rows)
        features = graph.current_features()
        _check_features(features, ragged.num_rows, in_channels)

        blocks = ops.Topology(
            ragged,
            graph.present,
            past=np.array([spec.past for spec in specs]),
            future=np.array([spec.future for spec in specs]),
            gamma=np.array([spec.gamma for spec in specs]),
        )
        topology = _follow_edges(graph, blocks, list_edges)
        if tuple(in_channels) != modalities:
            topology = topology.select([modalities.index(name) for name in in_channels])
        used = {name: features[name] for name in in_channels}
        return cls(used, graph.speaker, ragged, topology, *map(graph.get, ("role", "fold", "y")))


def _check_nodes(graph: DialogueGraph, total: int) -> None:
    modalities = graph.modalities
    if any(spec.modalities != modalities for spec in graph.specs):
        raise InputError("the graphs of one batch need the same modalities, in the same order")
    numbered = "edge_index" in graph or "x" in graph  # or else nothing refers to a node
    if (
        graph.num_nodes != total * len(modalities)
        or graph.present.shape != (total, len(modalities))
        or (numbered and (graph.is_changed("node_type") or graph.is_changed("utterance_index")))
    ):
        raise InputError(
            "nodes were added, removed or renumbered; build the graph again from its utterances"
        )


def _check_features(features: dict[str, Tensor], total: int, widths: Mapping[str, int]) -> None:
    for name, width in widths.items():
        if name not in features:
            raise InputError(
                f"the model needs {name}, which the graph lacks; "
                f"if it is missing, pass {name} as rows of NaN, {width} wide"
            )
        if (shape := features[name].shape) != (total, width):
            raise InputError(f"the model needs {name} of shape {[total, width]}, got {list(shape)}")


def _follow_edges(
    graph: DialogueGraph, blocks: ops.Topology, listed: bool
) -> ops.Topology | ops.EdgeList:
    """`blocks` if they still describe the graph, or else its own edges in their order."""
    if "edge_index" not in graph:
        if graph.as_built["edge_index"].numel():
            raise InputError(
                "edge_index was removed, or dropped in a batch whose first graph has none; "
                "build every graph of a batch with edges=False, or every one with edges=True"
            )
        return blocks.listed() if listed else blocks
    if changed := graph.is_changed("edge_index"):
        edges = blocks.listed(graph.node_slots[graph.edge_index])
    if _has_own_weights(graph, edges) if changed else graph.is_changed("edge_weight"):
        raise InputError(_CHANGED_WEIGHTS)
    if changed:
        return edges
    if graph.is_changed("edge_type"):
        raise InputError("edge_type was changed, but models know an edge by its ends; delete it")
    return blocks.listed(graph.node_slots[graph.edge_index]) if listed else blocks


@torch.no_grad()
def _has_own_weights(graph: DialogueGraph, edges: ops.EdgeList) -> bool:
    """Whether changed edges carry weights other than those the builder would give them."""
    if graph.edge_weight is None or not graph.is_changed("edge_weight"):
        return False
    if graph.edge_weight.shape != edges.factor.shape:
        return True
    nodes = graph.node_features()[graph.node_slots.argsort()].unflatten(0, graph.present.shape)
    return not torch.allclose(graph.edge_weight.double(), edge_weights(nodes, edges), atol=1e-5)
