"""Which nodes of a `[rows, views, channels]` tensor are linked.

A row is a step of a sequence (an utterance) and a view is one of its nodes (a modality).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from ..graph import DialogueSpec
from ..graph.edges import list_edges
from .ragged import Ragged
from .sparse import SparsePattern

TILE_ROWS = 96
"""Kernels may treat this many consecutive rows of a block as one dense matrix."""


def neighbours(rows: Tensor, reach: int) -> Tensor:
    """`[rows, 2 * reach + 1]`: the numbers of the rows around each; the ends repeat."""
    number = torch.ones_like(rows).cumsum(0) - 1
    return (
        (number[:, None] + torch.arange(-reach, reach + 1, device=rows.device))
        .clamp(min=0)
        .minimum(number[-1])
    )


@dataclass(frozen=True)
class Topology:
    """Dense blocks plus diagonals, never listed as edges.

    Within a view, a node receives from itself and from a window of its sequence. It also receives
    from the other views of its row. A node that is not present has only its self-loop.

    Kernels store one value a link in a flat vector of `num_entries`. It opens with the links
    across views as `[rows, receiver, sender]`. Then, for sequence `s` and view `v`, the link from
    position `j` to position `i` is at `base[s] + v * size[s] + i * stride[s] + j`. A narrow window
    gets a stride below the length, which is band storage: memory is linear, and any tile near the
    diagonal, or its transpose, is still an ordinary strided matrix with zeros off the window.

    Attributes:
        ragged: The sequences.
        present: `[rows, views]`, boolean.
        past: For each sequence, how many earlier rows a node receives from.
        future: For each sequence, how many later rows.
        gamma: For each sequence, the factor on links across views.
    """

    ragged: Ragged
    present: Tensor
    past: np.ndarray
    future: np.ndarray
    gamma: np.ndarray

    def select(self, views: list[int]) -> Self:
        """The graph among some of the views."""
        return replace(self, present=self.present[:, views])

    def merged(self) -> Self:
        """The graph of one node a row, for features that were fused beforehand."""
        return replace(self, present=self.present.any(1, keepdim=True))

    def with_earlier(self, count: int, *columns: Tensor) -> tuple[Self, list[Tensor]]:
        """As `Ragged.with_earlier`."""
        ragged, (present, *longer) = self.ragged.with_earlier(count, self.present, *columns)
        return replace(self, ragged=ragged, present=present), longer

    def listed(self, edge_index: Tensor | None = None) -> EdgeList:
        """The same links as edges, or else those of `edge_index` among the same nodes."""
        ragged, views = self.ragged, self.num_views
        if edge_index is None:
            names, shapes = tuple(map(str, range(views))), (ragged.lengths, self.past, self.future)
            specs = [DialogueSpec(n, names, 1, *reach) for n, *reach in zip(*shapes, strict=True)]
            blank = [torch.zeros(ragged.num_rows, 1)] * views
            slots = np.split(np.arange(self.present.numel()).reshape(-1, views), ragged.ptr[1:-1])
            by_view = ragged.to_device(np.concatenate([each.T.ravel() for each in slots]))
            edge_index = by_view[list_edges(specs, blank, self.present)["edge_index"]]
        source, target = edge_index
        gamma = ragged.to_device(self.gamma)[ragged.sequence[target // views]]
        return EdgeList(edge_index, gamma.where(source % views != target % views, 1), self.present)

    def band(self, reach: int, edge_mask: Tensor | None = None) -> Tensor:
        """1 where a row receives, within some view, from each of its `neighbours`."""
        ragged, offset = self.ragged, torch.arange(-reach, reach + 1, device=self.present.device)
        near = neighbours(sequence := ragged.sequence, reach)
        past, future = ragged.to_device(np.stack([self.past, self.future]))[:, sequence, None]
        inside = (ragged.position[near] - ragged.position[:, None] == offset) & (
            sequence[near] == sequence[:, None]
        )
        shared = (self.present[near] & self.present[:, None]).any(2)
        return (inside & shared & (offset >= -past) & (offset <= future)).float()

    @property
    def num_views(self) -> int:
        return self.present.size(1)

    @cached_property
    def reach(self) -> np.ndarray:
        return np.maximum(self.past, self.future)

    @cached_property
    def stride(self) -> np.ndarray:
        return np.minimum(self.ragged.lengths, 2 * (self.reach + TILE_ROWS))

    @cached_property
    def size(self) -> np.ndarray:
        return self.ragged.lengths * (self.stride + 1)

    @cached_property
    def base(self) -> np.ndarray:
        before = self.size.cumsum() - self.size
        return self.num_views * (self.ragged.num_rows * self.num_views + before)

    @cached_property
    def num_entries(self) -> int:
        return int(self.base[-1] + self.num_views * self.size[-1])


@dataclass(frozen=True)
class EdgeList:
    """Arbitrary links. Node `row * views + view` is `x[row, view]`.

    Attributes:
        edge_index: `[2, edges]`, sources and targets.
        factor: `[edges]`, what multiplies each edge's similarity.
        present: `[rows, views]`, boolean.
    """

    edge_index: Tensor
    factor: Tensor
    present: Tensor

    @cached_property
    def pattern(self) -> SparsePattern:
        return SparsePattern(self.edge_index, self.present.numel())

    def with_earlier(self, count: int, *columns: Tensor) -> tuple[Self, list[Tensor]]:
        """A list has no rows but its own."""
        return self, list(columns)

    def band(self, reach: int, edge_mask: Tensor | None = None) -> Tensor:
        """As `Topology.band`. A mask counts by its mean over the edges between two rows."""
        (rows, views), width = self.present.shape, 2 * reach + 1
        source, target = self.edge_index // views
        offset = source - target
        counted = (offset.abs() <= reach) & (offset != 0) & (self.factor > 0)
        cell = target * width + offset.clamp(-reach, reach) + reach
        total, count = (
            torch.zeros(rows * width, device=cell.device).index_add(
                0, cell, (counted * each).float()
            )
            for each in (1 if edge_mask is None else edge_mask, 1)
        )
        return (total / count.clamp(min=1)).view(rows, width)

    def select(self, views: list[int]) -> Self:
        """The graph among some of the views.

        Other edges stay in place at weight zero, since explainers know edges by position.
        """
        count = self.present.size(1)
        renamed = self.edge_index.new_full((count,), -1)
        renamed[views] = self.edge_index.new_tensor(range(len(views)))
        view = renamed[self.edge_index % count]
        edge_index = self.edge_index // count * len(views) + view.clamp(min=0)
        return type(self)(edge_index, self.factor * (view >= 0).all(0), self.present[:, views])
