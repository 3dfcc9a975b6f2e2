"""Equations 4 to 6 in plain PyTorch. Each route has its own way to sum within a view."""

import numpy as np
import torch
from torch import Tensor

from ..graph.weights import angular_similarity, links_within, unit_vectors, weights_across
from .matrix import Adjacency
from .topology import Topology

_SCANNED_ROWS = 32


class AngularAdjacency(Adjacency):
    def __init__(self, nodes: Tensor, topology: Topology) -> None:
        super().__init__(topology.present.numel())
        self.topology, self.dtype = topology, torch.promote_types(nodes.dtype, torch.float32)
        ragged, unit = topology.ragged, unit_vectors(nodes.double())
        self.weigh(unit)
        gamma = ragged.to_device(topology.gamma)[ragged.sequence, None, None]
        self.across = weights_across(unit, topology.present, gamma).to(self.dtype)
        self.scale = self._unnormalized(torch.ones_like(self.across[..., :1])).rsqrt()

    def weigh(self, unit: Tensor) -> None:
        """Keep what `within` needs of the nodes, which are float64 and of length 1."""
        raise NotImplementedError

    def within(self, x: Tensor) -> Tensor:
        """`(A + I) @ x` over the links within each view, for `[rows, views, width]`."""
        raise NotImplementedError

    def propagate(self, x: Tensor) -> Tensor:
        nodes = x if x.dim() == 3 else x.unflatten(0, (-1, self.topology.num_views))
        return (self.scale * self._unnormalized(self.scale * nodes)).reshape_as(x)

    def _unnormalized(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.within(x) + self.across @ x

    def _weights(self, unit: Tensor, present: Tensor, rows: slice) -> Tensor:
        """Into these `rows` of `[sequences, views, longest]` nodes, self-loops aside."""
        topology, position = self.topology, torch.arange(unit.size(2), device=unit.device)
        reach = topology.ragged.to_device(np.stack([topology.past, topology.future]))
        past, future = reach[..., None, None, None]
        delay = position[rows, None] - position
        linked = links_within(delay, past, future, present[:, :, rows], present)
        return (angular_similarity(unit[:, :, rows] @ unit.mT) * linked).to(self.dtype)


class PaddedAdjacency(AngularAdjacency):
    """For short sequences on devices and types that have no kernels, and for tracers."""

    def weigh(self, unit: Tensor) -> None:
        padded = (self.topology.ragged.pad(x) for x in (unit, self.topology.present))
        unit, present = (x.transpose(1, 2) for x in padded)
        self.weights = self._weights(unit, present, slice(None))

    def within(self, x: Tensor) -> Tensor:
        ragged = self.topology.ragged
        return x + ragged.unpad((self.weights @ ragged.pad(x).transpose(1, 2)).transpose(1, 2))


class ScannedAdjacency(AngularAdjacency):
    """For ONNX: one sequence in linear memory, by a loop that stays a loop."""

    def weigh(self, unit: Tensor) -> None:
        self.unit = unit

    def within(self, x: Tensor) -> Tensor:
        from torch._higher_order_ops import scan

        topology, position = self.topology, self.topology.ragged.position
        unit, present, values = (v.transpose(0, 1) for v in (self.unit, topology.present, x))
        past, future, dtype = int(topology.past[0]), int(topology.future[0]), self.dtype

        def some(nothing: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
            delay = rows[:, None] - position
            linked = links_within(delay, past, future, present[:, rows], present)
            weights = angular_similarity(unit[:, rows] @ unit.mT).to(dtype) * linked
            return nothing.clone(), (weights @ values).transpose(0, 1).contiguous()

        tiles = position[::_SCANNED_ROWS, None] + torch.arange(_SCANNED_ROWS)
        return (
            x + scan(some, x.new_zeros(1), tiles.minimum(position[-1]))[1].flatten(0, 1)[position]
        )


class NextRowAdjacency(AngularAdjacency):
    """For a `NextRow`. No row receives from a later one, so the earlier rows' work stands."""

    def weigh(self, unit: Tensor) -> None:
        unit, present = self._with_earlier(unit, self.topology.present)
        self.weights = self._weights(unit[None], present[None], slice(-1, None))[0]

    def within(self, x: Tensor) -> Tensor:
        return x + (self.weights @ self._with_earlier(x)[0]).transpose(0, 1)

    def _with_earlier(self, *columns: Tensor) -> list[Tensor]:
        _, longer = self.topology.ragged.with_earlier(int(self.topology.past[0]), *columns)
        return [x.transpose(0, 1) for x in longer]
