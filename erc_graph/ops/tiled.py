"""Propagation in plain PyTorch: padded if short, else recomputed tile by tile in linear memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph.weights import (
    NEARLY_PARALLEL,
    angular_similarity,
    angular_slope,
    links_within,
    unit_vectors,
    weights_across,
)
from .matrix import Adjacency
from .topology import Topology
from .tracing import is_tracing

_TILE_ROWS = 256
_TILE_COLUMNS = 1024
_MAX_PADDED_PAIRS = 2**21


def _tiles(
    topology: Topology, exact: Tensor, unit: Tensor
) -> Iterator[tuple[slice, slice, Tensor, Tensor]]:
    """Receivers, senders, their cosines and 1 where they are linked, self-loops aside.

    `exact` is `unit` in float64, for the tiles that need it.
    """
    ptr, present = topology.ragged.ptr.tolist(), topology.present.T.contiguous()
    index = torch.arange(ptr[-1], device=unit.device)
    windows = zip(ptr, ptr[1:], topology.past.tolist(), topology.future.tolist(), strict=False)
    for begin, end, past, future in windows:
        for start in range(begin, end, _TILE_ROWS):
            rows = slice(start, min(start + _TILE_ROWS, end))
            last = min(rows.stop + future, end)
            for first in range(max(start - past, begin), last, _TILE_COLUMNS):
                columns = slice(first, min(first + _TILE_COLUMNS, last))
                delay, ends = index[rows, None] - index[columns], (rows, columns)
                linked = links_within(delay, past, future, *(present[:, end] for end in ends))
                linked = linked.to(unit.dtype)
                cosine = (unit[:, rows] @ unit[:, columns].mT).mul_(linked)
                if max(cosine.max(), -cosine.min()) > NEARLY_PARALLEL:
                    cosine = exact[:, rows] @ exact[:, columns].mT
                yield rows, columns, cosine, linked


class _WithinViews(torch.autograd.Function):
    """`A @ x` for the links within each view; `unit` and `x` are `[views, rows, channels]`."""

    @staticmethod
    def forward(ctx: Any, topology: Topology, unit: Tensor, x: Tensor) -> Tensor:
        ctx.topology = topology
        ctx.save_for_backward(unit, x)
        out = x.clone()
        for rows, columns, cosine, linked in _tiles(topology, unit, unit.to(x.dtype)):
            out[:, rows] += angular_similarity(cosine).to(x.dtype).mul_(linked) @ x[:, columns]
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        unit, x = ctx.saved_tensors
        narrow = unit.to(x.dtype)
        grad_x, grad_unit = grad.clone(), torch.zeros_like(narrow)
        with torch.autocast(x.device.type, enabled=False):
            for rows, columns, cosine, linked in _tiles(ctx.topology, unit, narrow):
                weight = angular_similarity(cosine).to(x.dtype).mul_(linked)
                grad_x[:, columns] += weight.mT @ grad[:, rows]
                grad_cosine = angular_slope(cosine).to(x.dtype).mul_(linked)
                grad_cosine *= grad[:, rows] @ x[:, columns].mT
                grad_unit[:, rows] += grad_cosine @ narrow[:, columns]
                grad_unit[:, columns] += grad_cosine.mT @ narrow[:, rows]
        return None, grad_unit.to(unit.dtype), grad_x


def _padded_weights(topology: Topology, unit: Tensor) -> Tensor:
    """The links within views as `[sequences, views, longest, longest]`, self-loops aside."""
    ragged = topology.ragged
    unit, present = (ragged.pad(x).transpose(1, 2) for x in (unit, topology.present))
    past, future = ragged.to_device(np.stack([topology.past, topology.future]))[
        ..., None, None, None
    ]
    position = torch.arange(unit.size(2), device=unit.device)
    linked = links_within(position[:, None] - position, past, future, present, present)
    return angular_similarity(unit @ unit.mT) * linked


class TiledAdjacency(Adjacency):
    """The route for very long sequences, and for devices and types that have no kernels."""

    def __init__(self, nodes: Tensor, topology: Topology) -> None:
        super().__init__(topology.present.numel())
        self.topology = topology
        ragged, present = topology.ragged, topology.present
        dtype = torch.promote_types(nodes.dtype, torch.float32)
        unit = unit_vectors(nodes.double())
        self.unit = unit.transpose(0, 1).contiguous()
        # A tracer would fix the number of tiles.
        is_short = is_tracing() or len(ragged) * ragged.max_length**2 <= _MAX_PADDED_PAIRS
        self.padded = _padded_weights(topology, unit).to(dtype) if is_short else None

        gamma = ragged.to_device(topology.gamma)[ragged.sequence, None, None]
        self.across = weights_across(unit, present, gamma).to(dtype)
        self.scale = self._unnormalized(torch.ones_like(self.across[..., :1])).rsqrt()

    def _unnormalized(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            if self.padded is None:
                within = _WithinViews.apply(self.topology, self.unit, x.transpose(0, 1))
                return within.transpose(0, 1) + self.across @ x
            ragged = self.topology.ragged
            within = self.padded @ ragged.pad(x).transpose(1, 2)
            return x + ragged.unpad(within.transpose(1, 2)) + self.across @ x

    def propagate(self, x: Tensor) -> Tensor:
        nodes = x if x.dim() == 3 else x.unflatten(0, (-1, self.topology.num_views))
        return (self.scale * self._unnormalized(self.scale * nodes)).reshape_as(x)
