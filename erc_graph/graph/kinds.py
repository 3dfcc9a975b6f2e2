"""The types of nodes and edges, which follow from the names of the modalities."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from ..modalities import MODALITIES


def node_type_names(modalities: Sequence[str]) -> tuple[str, ...]:
    """Text, audio and visual keep their numbers in every graph, and further modalities follow."""
    return tuple(dict.fromkeys([*MODALITIES, *modalities]))


def node_types(modalities: Sequence[str]) -> list[int]:
    """The type of each modality's nodes."""
    return [node_type_names(modalities).index(name) for name in modalities]


def edge_type_names(modalities: Sequence[str]) -> tuple[str, ...]:
    """A modality's name for the edges within it, and `first-second` for those across two."""
    names = node_type_names(modalities)
    return tuple("-".join(names[end] for end in ends) for ends in _ends(len(names)))


@cache
def edge_types(modalities: tuple[str, ...]) -> np.ndarray:
    """`[modalities, modalities]`: the type of the edges between each two."""
    kinds = node_types(modalities)
    ends = _ends(len(node_type_names(modalities)))
    return np.array([[ends.index(tuple(sorted({a, b}))) for b in kinds] for a in kinds])


def _ends(count: int) -> list[tuple[int, ...]]:
    usual = range(len(MODALITIES))
    ends = [*combinations(usual, 1), *combinations(usual, 2)]
    for further in range(len(usual), count):
        ends += [(further,), *((earlier, further) for earlier in range(further))]
    return ends


EDGE_TYPES = edge_type_names(MODALITIES)
"""What `edge_type` indexes in a graph of text, audio and visual nodes."""
