"""Propagation in linear memory, with the weights recomputed tile by tile."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ..graph.weights import NEARLY_PARALLEL, angular_similarity, angular_slope, links_within
from .angular import AngularAdjacency
from .topology import Topology

_TILE_ROWS = 256
_TILE_COLUMNS = 1024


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


class TiledAdjacency(AngularAdjacency):
    """The route for very long sequences."""

    def weigh(self, unit: Tensor) -> None:
        self.unit = unit.transpose(0, 1).contiguous()

    def within(self, x: Tensor) -> Tensor:
        return _WithinViews.apply(self.topology, self.unit, x.transpose(0, 1)).transpose(0, 1)
