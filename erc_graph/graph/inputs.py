"""Checking and converting the arguments of `build_dialogue_graph`."""

import math
from collections.abc import Hashable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..constants import MAX_UTTERANCES, UNLABELLED
from ..errors import InputError
from ..modalities import in_order
from .data import DialogueGraph

Window = tuple[int | None, int | None]


# The attributes that a graph holds beside its modalities, and those of a training batch.
_ATTRIBUTES = {
    *("speaker", "present", "spec", "as_built", "node_type", "utterance_index", "edge_type"),
    *("ptr", "role", "fold", "shard"),
}
_MODULE_NAMES = set(dir(torch.nn.ModuleDict()))


def check_names(names: Iterable[str]) -> list[str]:
    """`in_order`, for names that a graph and a model's `ModuleDict` can hold."""
    for name in (ordered := in_order(names)):
        taken = name in _ATTRIBUTES or hasattr(DialogueGraph, name) or name in _MODULE_NAMES
        if taken and name != "face":
            raise InputError(f"{name!r} has another meaning in a graph or model; rename it")
    return ordered


def check_length(length: int) -> None:
    if length > MAX_UTTERANCES:
        raise InputError(
            f"a dialogue has {length:,} utterances and the limit is {MAX_UTTERANCES:,}; split it"
        )


def as_features(name: str, values: Any) -> Tensor:
    """A `[utterances, width]` float tensor whose rows are either finite or all NaN."""
    if hasattr(values, "__len__") and getattr(values, "ndim", None) != 0:
        check_length(len(values))
    if isinstance(values, list | tuple):
        values = _stack_rows(name, values)
    if not isinstance(values, Tensor):
        values = _as_tensor(name, values)
    if values.dim() != 2 or 0 in values.shape:
        raise InputError(f"{name} must have shape [utterances, width], got {list(values.shape)}")
    features = values.to(torch.get_default_dtype())
    finite = features.isfinite().all(1)
    if not finite.all():
        broken = ~finite & ~features.isnan().all(1)
        if broken.any():
            row = int(broken.nonzero()[0])
            fault = "an infinite value" if features[row].isinf().any() else "NaN among numbers"
            raise InputError(
                f"{name}, row {row}: holds {fault}; a row is finite, or all NaN if it is missing"
            )
    return features


def _as_tensor(place: str, values: Any) -> Tensor:
    try:
        return torch.from_numpy(np.array(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"{place} must hold feature vectors of numbers: {error}") from None


def _stack_rows(name: str, values: list | tuple) -> Tensor:
    rows = {
        row: vector if isinstance(vector, Tensor) else _as_tensor(f"{name}, row {row}", vector)
        for row, vector in enumerate(values)
        if vector is not None
    }
    if not rows:
        raise InputError(f"{name} holds no vector; leave it out, or pass rows of NaN")
    first = next(iter(rows.values()))
    for row, vector in rows.items():
        if vector.shape != first.shape:
            raise InputError(
                f"{name}, row {row}: has shape {list(vector.shape)}, "
                f"but earlier rows have {list(first.shape)}"
            )
    missing = torch.full(first.shape, math.nan, device=first.device)
    return torch.stack([rows.get(row, missing) for row in range(len(values))])


def as_list(name: str, values: Any, length: int) -> list:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a sequence with one entry an utterance, got {values!r}")
    # Tensors hash by identity, which would make every turn a new speaker.
    values = [value.tolist() if isinstance(value, Tensor) else value for value in values]
    if len(values) != length:
        raise InputError(f"{name} has {len(values)} entries for {length} utterances")
    return values


def speaker_slots(speakers: Iterable[Hashable]) -> np.ndarray:
    """Number one dialogue's speakers in order of first appearance."""
    slots: dict[Hashable, int] = {}
    numbered = []
    for row, speaker in enumerate(speakers):
        if not isinstance(speaker, Hashable) or speaker != speaker:
            raise InputError(f"speakers, row {row}: {speaker!r} is not a name or an id")
        numbered.append(slots.setdefault(speaker, len(slots)))
    return np.array(numbered, dtype=np.int64)


def as_labels(labels: list) -> Tensor:
    for row, label in enumerate(labels):
        if label is None or label == UNLABELLED:
            continue
        if not (isinstance(label, Real) and 0 <= float(label) < 2**31 and label % 1 == 0):
            raise InputError(
                f"labels, row {row}: {label!r} is not a class number from 0, or None for unlabelled"
            )
    return torch.tensor([UNLABELLED if label is None else int(label) for label in labels])


def check_gamma(gamma: float) -> None:
    if not (isinstance(gamma, Real) and 0 <= gamma < math.inf):
        raise InputError(f"gamma must be a finite number from 0, got {gamma!r}")


def window_reach(window: Window | None) -> tuple[int, int]:
    """How far back and ahead a node receives from; an open side reaches any dialogue's end."""
    sides = (None, None) if window is None else window
    if not (
        isinstance(sides, list | tuple)
        and len(sides) == 2
        and all(side is None or (isinstance(side, Integral) and side >= 0) for side in sides)
    ):
        raise InputError(
            f"window must be (past, future), each a whole number from 0 or None, got {window!r}"
        )
    past, future = (MAX_UTTERANCES if side is None else int(side) for side in sides)
    return past, future
