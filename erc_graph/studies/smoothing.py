"""Over-smoothing: how alike a dialogue's nodes grow from layer to layer."""

from contextlib import ExitStack
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from erc_graph import ops
from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.models import MMGCN


@torch.no_grad()
def layer_distances(model: MMGCN, data: PreparedData, config: Config) -> list[float]:
    """The mean distance between nodes on the validation split: at the input, then at each layer."""
    totals: list[Tensor] = []
    outputs: list[Tensor] = []

    def measure(gcn: Any, inputs: tuple[Tensor, ops.Topology], out: Tensor) -> None:
        nodes, topology = inputs
        layers = [nodes, *(x.relu().view_as(nodes) for x in outputs)]
        totals.append(torch.stack([distance_total(x, topology) for x in layers]))
        outputs.clear()

    val, device = data.splits["val"], next(model.parameters()).device
    with ExitStack() as hooks:
        hooks.enter_context(model.gcn.register_forward_hook(measure))
        for conv in model.gcn.convs:
            hooks.enter_context(conv.register_forward_hook(lambda _, __, out: outputs.append(out)))
        for chosen in data.dialogues.cut(val, len(val), config.batch_utterances):
            model(data.dialogues.batch(chosen, config).to(device))
    distance, count = torch.stack(totals).sum(0).T
    return (distance / count).tolist() if count.all() else []


def distance_total(nodes: Tensor, topology: ops.Topology) -> Tensor:
    """The sum and the count of mean cosine distances, one for each modality of each dialogue.

    For unit vectors that distance is half the squared difference, so its mean over pairs is their
    variance. Nodes that have all died to zero are then at distance 0, as they should be.
    """
    ragged, present = topology.ragged, topology.present[..., None].double()

    def by_dialogue(values: Tensor) -> Tensor:
        sums = values.new_zeros(len(ragged.lengths), *values.shape[1:])
        return sums.index_add_(0, ragged.sequence, values)

    units = F.normalize(nodes.double(), dim=-1, eps=1e-300) * present
    count = by_dialogue(present)
    centred = (units - (by_dialogue(units) / count.clamp(min=1))[ragged.sequence]) * present
    variance = by_dialogue(centred.square().sum(-1, keepdim=True)) / (count - 1)
    return torch.stack([variance[count > 1].sum(), (count > 1).sum()])
