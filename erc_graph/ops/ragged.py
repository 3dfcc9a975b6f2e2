"""Sequences of unequal length stored end to end."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError


class Ragged:
    """Says which rows of a `[rows, ...]` tensor form each sequence.

    `lengths` and `ptr` are NumPy arrays, so nothing here waits for a GPU.

    Args:
        lengths: The number of rows in each sequence.
        device: Where the index tensors are wanted.
    """

    def __init__(
        self, lengths: Sequence[int] | np.ndarray, device: torch.device | str = "cpu"
    ) -> None:
        self.lengths = np.asarray(lengths, dtype=np.int64)
        self.ptr = np.zeros(len(self.lengths) + 1, np.int64)
        self.lengths.cumsum(out=self.ptr[1:])
        self.num_rows = int(self.ptr[-1])
        self.max_length = int(self.lengths.max(initial=0))
        self.device = torch.device(device)

    def __len__(self) -> int:
        return len(self.lengths)

    def check(self, x: Tensor) -> None:
        """Kernels index without bounds checks, so every operator asks this first."""
        if len(x) != self.num_rows:
            raise ValueError(f"got {len(x)} rows for sequences of {self.num_rows} rows in all")

    def to_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    @cached_property
    def device_ptr(self) -> Tensor:
        """`ptr` as a tensor."""
        return self.to_device(self.ptr)

    @cached_property
    def sequence(self) -> Tensor:
        """`[rows]`: the sequence that each row belongs to."""
        return self.to_device(np.arange(len(self)).repeat(self.lengths))

    @cached_property
    def position(self) -> Tensor:
        """`[rows]`: each row's place within its sequence."""
        return self.to_device(np.arange(self.num_rows) - self.ptr[:-1].repeat(self.lengths))

    @cached_property
    def mask(self) -> Tensor:
        """`[sequences, max_length]`: true where `pad` puts a real row."""
        return self.to_device(np.arange(self.max_length) < self.lengths[:, None])

    def pad(self, x: Tensor) -> Tensor:
        """`[rows, ...]` to `[sequences, max_length, ...]`, filled with zeros."""
        padded = x.new_zeros(len(self) * self.max_length, *x.shape[1:])
        return padded.index_copy(0, self._slots, x).unflatten(0, (len(self), self.max_length))

    def unpad(self, padded: Tensor) -> Tensor:
        """The inverse of `pad`."""
        return padded.flatten(0, 1).index_select(0, self._slots)

    def totals(self, x: Tensor) -> Tensor:
        """For each row of `[rows, ...]`, the sum over its sequence."""
        sums = x.new_zeros(len(self), *x.shape[1:]).index_add(0, self.sequence, x)
        return sums.index_select(0, self.sequence)

    def by_step(self) -> tuple[np.ndarray, list[int]]:
        """Every first row, then every second and so on; and how many each step has.

        The longest sequences come first, so those that still run are a step's first rows.
        """
        longest_first = np.argsort(-self.lengths, kind="stable")
        step, rank = np.nonzero(np.arange(self.max_length)[:, None] < self.lengths[longest_first])
        return self.ptr[longest_first[rank]] + step, np.bincount(step).tolist()

    def recall(self) -> Any:
        """What the caller gave `keep` after the rows before these. Here there are none."""

    def keep(self, state: Any) -> None:
        """Each `recall` is followed by one `keep`, for a sequence that goes on later."""

    def with_earlier(self, count: int, *columns: Tensor) -> tuple[Ragged, list[Tensor]]:
        """These rows, after up to `count` that came before them. Here there are none."""
        return self, list(columns)

    @cached_property
    def _slots(self) -> Tensor:
        return self.sequence * self.max_length + self.position


class OneSequence(Ragged):
    """One sequence with a row for each value of `x`, under a tracer that leaves its length open."""

    def __init__(self, x: Tensor) -> None:
        self.device = x.device
        self.sequence = torch.zeros_like(x, dtype=torch.int64)
        self.position = torch.ones_like(self.sequence).cumsum(0) - 1

    def __getattr__(self, name: str) -> NoReturn:
        raise InputError(
            f"this model reads the dialogue's {name} in Python, which no tracer follows"
        )

    def check(self, x: Tensor) -> None:
        """No kernel runs on it."""

    def pad(self, x: Tensor) -> Tensor:
        return x[None]

    def unpad(self, padded: Tensor) -> Tensor:
        return padded[0]

    def totals(self, x: Tensor) -> Tensor:
        return x.sum(0, keepdim=True).expand_as(x)


class NextRow(Ragged):
    """The newest row of one sequence that is read forwards, a row at a time.

    Operators are known by the order in which they `recall`, which is the same for every row. What
    they kept for an earlier row stays valid, so a row can be given up and another tried.

    Args:
        before: The row before this one, if any.
        device: Where the index tensors are wanted.
    """

    def __init__(self, before: NextRow | None, device: torch.device | str = "cpu") -> None:
        super().__init__([1], device)
        self._before = iter(before._kept if before else ())
        self._kept: list[Any] = []

    def recall(self) -> Any:
        return next(self._before, None)

    def keep(self, state: Any) -> None:
        self._kept.append(state)

    def with_earlier(self, count: int, *columns: Tensor) -> tuple[Ragged, list[Tensor]]:
        longer = [self._appended(row, count) for row in columns]
        return Ragged([len(longer[0])], self.device), longer

    def _appended(self, row: Tensor, count: int) -> Tensor:
        rows, used = self.recall() or (row[:0], 0)
        if used == len(rows):  # room is doubled, so that rows are seldom copied
            wanted = rows[max(used - count, 0) :]
            rows, used = (
                torch.cat([wanted, row.expand(len(wanted) + 8, *row.shape[1:])]),
                len(wanted),
            )
        rows[used] = row[0]
        self.keep((rows, used + 1))
        return rows[max(used - count, 0) : used + 1]
