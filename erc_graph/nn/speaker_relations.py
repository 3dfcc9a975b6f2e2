"""A graph layer over class probabilities, with edges typed by speaker, direction and distance."""

import torch
from torch import Tensor

from .. import ops

REACH = 32
DECAYS = (1.0, 4.0, 30.0)
# As if a neighbour of no opinion were there too, so that one far turn counts for little.
_NEUTRAL_WEIGHT = 0.5


class SpeakerRelations(torch.nn.Module):
    """What the turns around one say about its class.

    There are 12 kinds of edge: to the same speaker or another, in the past or the future, fading
    over each of `DECAYS` turns. A kind averages the neighbours' class probabilities, and a matrix
    of its own maps that to logits. The result starts at zero.

    Args:
        num_classes: The number of labels.

    Shapes:
        Probabilities `[utterances, classes]`, `[utterances]` speaker slots and the
        `[utterances, 2 * REACH + 1]` of a topology's `band`, to `[utterances, classes]`.
    """

    fading: Tensor

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        offset = torch.arange(-REACH, REACH + 1)
        fading = (-(offset.abs() - 1) / torch.tensor(DECAYS)[:, None]).exp()
        sides = torch.cat([fading * (offset < 0), fading * (offset > 0)])
        self.register_buffer("fading", sides, persistent=False)
        kinds = 2 * len(sides)
        self.weight = torch.nn.Parameter(torch.empty(num_classes, kinds * num_classes))
        # An emotion's pull towards itself is shared by the classes, so few labels can teach it.
        self.inertia = torch.nn.Parameter(torch.empty(kinds, 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.zeros_(self.weight)
        torch.nn.init.zeros_(self.inertia)

    def forward(self, probabilities: Tensor, speaker: Tensor, band: Tensor) -> Tensor:
        near = ops.neighbours(speaker, REACH)
        same = (speaker[near] == speaker[:, None]).to(band.dtype)
        linked = torch.stack([band * same, band * (1 - same)], 1).to(self.fading.dtype)
        weights = (linked[:, :, None] * self.fading).flatten(1, 2)
        means = weights @ probabilities[near] / (weights.sum(2, keepdim=True) + _NEUTRAL_WEIGHT)
        return ops.linear(means.flatten(1), self.weight) + (self.inertia * means).sum(1)
