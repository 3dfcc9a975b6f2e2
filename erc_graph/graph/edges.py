"""Listing the edges of dialogues."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from .kinds import edge_types
from .spec import DialogueSpec
from .weights import angular_similarity, links_across, links_within, unit_vectors, weights_across

MAX_LISTED_EDGES = 50_000_000

_ROWS_PER_PRODUCT = 256

_Piece = tuple[np.ndarray, np.ndarray, np.ndarray]


def list_edges(
    specs: Sequence[DialogueSpec], features: Sequence[Tensor], present: Tensor
) -> dict[str, Tensor]:
    """A + I of equation 6 for consecutive dialogues, sorted by source and then by target.

    Returns `edge_index`, `edge_weight` and `edge_type`, on the device of `present`.
    """
    if (count := sum(spec.max_edges for spec in specs)) > MAX_LISTED_EDGES:
        raise InputError(
            f"listing this graph would take {count:,} edges and the limit is "
            f"{MAX_LISTED_EDGES:,}; give it a window, or use a model that needs no edge list"
        )
    units = [unit_vectors(x.detach().to("cpu", torch.float64)) for x in features]
    is_present, pieces, row = present.cpu(), [], 0
    for spec in specs:
        rows = slice(row, row + spec.length)
        for ends, *rest in _outgoing(spec, [unit[rows] for unit in units], is_present[rows]):
            pieces.append((ends + row * len(units), *rest))
        row = rows.stop
    columns = (torch.from_numpy(np.concatenate(each, -1)) for each in zip(*pieces, strict=True))
    keys = ("edge_index", "edge_weight", "edge_type")
    return {key: values.to(present.device) for key, values in zip(keys, columns, strict=True)}


def _outgoing(spec: DialogueSpec, units: list[Tensor], present: Tensor) -> Iterator[_Piece]:
    """The ends, weights and types of one dialogue's edges, a run of senders at a time."""
    length, count = present.shape
    comparable = len({unit.size(1) for unit in units}) == 1  # or else they count as orthogonal
    stacked = torch.stack(units, 1) if comparable else units[0].new_zeros(length, count, 1)
    across = weights_across(stacked, present, spec.gamma).numpy()
    linked_across = links_across(present).numpy()
    for modality, unit in enumerate(units):
        for start in range(0, length, _ROWS_PER_PRODUCT):
            sends = slice(start, min(start + _ROWS_PER_PRODUCT, length))
            gets = slice(max(start - spec.future, 0), min(sends.stop + spec.past, length))
            senders, receivers = np.r_[sends][:, None], np.r_[gets]
            delay = torch.from_numpy(receivers[:, None] - senders.T)
            ends = present[gets, modality], present[sends, modality]
            linked = links_within(delay, spec.past, spec.future, *ends).numpy().T
            weight = angular_similarity(unit[sends] @ unit[gets].T).numpy()
            weight[loops := receivers == senders] = 1

            own = np.broadcast_to(modality * length + receivers, weight.shape)
            keep = _in_target_order(linked | loops, linked_across[sends, modality], modality)
            target = _in_target_order(own, senders + length * np.arange(count), modality)[keep]
            yield (
                np.stack([np.repeat(modality * length + senders, keep.sum(1)), target]),
                _in_target_order(weight, across[sends, modality], modality)[keep].astype("f4"),
                edge_types(spec.modalities)[modality, target // length],
            )


def _in_target_order(within: np.ndarray, across: np.ndarray, modality: int) -> np.ndarray:
    return np.hstack([across[:, :modality], within, across[:, modality + 1 :]])
