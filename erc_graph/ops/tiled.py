"""Propagation in linear memory, with the weights recomputed tile by tile."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph.weights import NEARLY_PARALLEL, angular_similarity, angular_slope, links_within
from .angular import AngularAdjacency
from .dense import linear
from .topology import Topology

_TILE_ROWS = 512
_TILE_COLUMNS = 1024


def _tiles(
    topology: Topology, exact: Tensor, unit: Tensor
) -> Iterator[tuple[int, slice, slice, Tensor, Tensor | None]]:
    """A view, receivers, senders, their cosines, and 1 where they are linked, self-loops aside.

    The last is `None` if all are. `exact` is `unit` in float64, for the tiles that need it.
    """
    index = torch.arange(unit.size(1), device=unit.device)
    for view, present in enumerate(topology.present.T.contiguous()):
        absent_before = np.append(0, (~present).cumsum(0).cpu())
        for rows, columns, past, future in _spans(topology):
            least, most = rows.start - columns.stop + 1, rows.stop - 1 - columns.start
            linked, cosine = None, linear(unit[view, rows], unit[view, columns])
            if (
                least <= 0 <= most
                or least < -future
                or most > past
                or any(
                    absent_before[end.stop] > absent_before[end.start] for end in (rows, columns)
                )
            ):
                delay = index[rows, None] - index[columns]
                linked = links_within(delay, past, future, present[rows], present[columns])
                cosine *= (linked := linked.to(unit.dtype))
            if max(map(abs, cosine.aminmax())) > NEARLY_PARALLEL:
                cosine = exact[view, rows] @ exact[view, columns].T
            yield view, rows, columns, cosine, linked


def _spans(topology: Topology) -> Iterator[tuple[slice, slice, int, int]]:
    """The receivers and senders of each tile that the window reaches, and that window."""
    ptr = topology.ragged.ptr.tolist()
    windows = zip(ptr, ptr[1:], topology.past.tolist(), topology.future.tolist(), strict=False)
    for begin, end, past, future in windows:
        for start in range(begin, end, _TILE_ROWS):
            rows = slice(start, min(start + _TILE_ROWS, end))
            last = min(rows.stop + future, end)
            for first in range(max(start - past, begin), last, _TILE_COLUMNS):
                yield rows, slice(first, min(first + _TILE_COLUMNS, last)), past, future


def _masked(values: Tensor, linked: Tensor | None, dtype: torch.dtype) -> Tensor:
    return values.to(dtype) if linked is None else values.to(dtype).mul_(linked)


class _WithinViews(torch.autograd.Function):
    """`A @ x` for the links within each view; `unit` and `x` are `[views, rows, channels]`."""

    @staticmethod
    def forward(ctx: Any, topology: Topology, unit: Tensor, x: Tensor) -> Tensor:
        ctx.topology = topology
        ctx.save_for_backward(unit, x)
        out = x.clone()
        for view, rows, columns, cosine, linked in _tiles(topology, unit, unit.to(x.dtype)):
            weight = _masked(angular_similarity(cosine), linked, x.dtype)
            out[view, rows] += linear(weight, x[view, columns].T)
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        unit, x = ctx.saved_tensors
        narrow = unit.to(x.dtype)
        grad_x, grad_unit = grad.clone(), torch.zeros_like(narrow)
        with torch.autocast(x.device.type, enabled=False):
            for view, rows, columns, cosine, linked in _tiles(ctx.topology, unit, narrow):
                weight = _masked(angular_similarity(cosine), linked, x.dtype)
                grad_x[view, columns] += linear(weight.T, grad[view, rows].T)
                grad_cosine = _masked(angular_slope(cosine), linked, x.dtype)
                grad_cosine *= linear(grad[view, rows], x[view, columns])
                grad_unit[view, rows] += linear(grad_cosine, narrow[view, columns].T)
                grad_unit[view, columns] += linear(grad_cosine.T, narrow[view, rows].T)
        return None, grad_unit.to(unit.dtype), grad_x


class TiledAdjacency(AngularAdjacency):
    """The route for very long sequences."""

    def weigh(self, unit: Tensor) -> None:
        self.unit = unit.transpose(0, 1).contiguous()

    def within(self, x: Tensor) -> Tensor:
        return _WithinViews.apply(self.topology, self.unit, x.transpose(0, 1)).transpose(0, 1)
