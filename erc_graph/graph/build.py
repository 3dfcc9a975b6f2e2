"""Turning feature vectors into dialogue graphs."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..constants import UNLABELLED
from ..errors import InputError
from ..modalities import MODALITIES
from . import inputs
from .data import DialogueGraph
from .inputs import Window
from .kinds import node_types
from .spec import DialogueSpec

MAX_EDGES_UNASKED = 10_000_000
"""A graph with more edges than this gets no list of them by default."""


def build_dialogue_graph(
    text: Any = None,
    audio: Any = None,
    visual: Any = None,
    speakers: Sequence[Hashable] | Tensor | np.ndarray | None = None,
    labels: Sequence[int | None] | Tensor | np.ndarray | None = None,
    gamma: float = 0.7,
    window: Window | None = None,
    *,
    modalities: Mapping[str, Any] | None = None,
    roles: Sequence[Hashable] | None = None,
    edges: bool | None = None,
) -> DialogueGraph:
    """Build MMGCN's graph (https://arxiv.org/abs/2107.06779) of one dialogue.

    With N utterances, node `m * N + i` is utterance `i` in the `m`-th modality given.

    Args:
        text: `[N, width]` features as a tensor, array or list. A row of NaN (or `None` in a list)
            means that the turn lacks this modality: its node is zero and has only a self-loop.
        audio: As `text`.
        visual: As `text`. Any one modality will do.
        speakers: N names or ids. (default: one speaker)
        labels: N class numbers, `None` for an unlabelled turn. (default: all unlabelled)
        gamma: The factor on cross-modal weights in equation 5.
        window: How many `(past, future)` utterances a node receives from; `None` is no limit.
        modalities: Further features by name, each as `text`. They follow the three, in this order.
        roles: The speakers whom a model with `num_roles` knows, in the same order for every graph.
            The graph then has `role`: each speaker's place in that list from 1, or 0.
        edges: Whether to list the edges, which the library's models do not need. (default: if
            there are at most ten million)

    Returns:
        A graph with, for each edge, `edge_index`, `edge_weight` and `edge_type`; for each node,
        `node_type`, `utterance_index` and, if all widths are equal, `x`; for each utterance,
        `present`, `speaker`, `y` and each modality under its name.
    """
    given = {n: x for n, x in zip(MODALITIES, (text, audio, visual), strict=True) if x is not None}
    if not isinstance(modalities, Mapping | None):
        raise InputError(f"modalities must map names to features, got {modalities!r:.60}")
    further = {name: x for name, x in (modalities or {}).items() if x is not None}
    if twice := given.keys() & further.keys():
        raise InputError(f"{min(twice)} is given twice; leave it out of modalities")
    features = {name: inputs.as_features(name, x) for name, x in (given | further).items()}
    if not features:
        raise InputError("pass at least one of text, audio, visual and modalities")
    lengths = {name: len(x) for name, x in features.items()}
    length = max(lengths.values())
    if min(lengths.values()) != length:
        raise InputError(f"every modality needs a row an utterance, but the rows number {lengths}")

    names = [0] * length if speakers is None else inputs.as_list("speakers", speakers, length)
    y = None if labels is None else inputs.as_labels(inputs.as_list("labels", labels, length))
    graph = batch_dialogues(
        features, [length], inputs.speaker_slots(names), y, gamma=gamma, window=window, edges=edges
    )
    (graph.spec,) = graph.specs
    del graph.batch, graph.ptr
    if roles is not None:
        numbers = {role: number for number, role in enumerate(roles, 1)}
        graph.role = graph.speaker.new_tensor([numbers.get(name, 0) for name in names])
    if len({x.size(1) for x in features.values()}) == 1:
        graph.derive(x=graph.node_features())
    return graph


def batch_dialogues(
    features: Mapping[str, Tensor | list],
    lengths: Sequence[int] | np.ndarray,
    speaker: Tensor | np.ndarray,
    y: Tensor | np.ndarray | None = None,
    *,
    gamma: float = 0.7,
    window: Window | None = None,
    role: Tensor | np.ndarray | None = None,
    edges: bool | None = None,
) -> DialogueGraph:
    """Build a batch straight from the rows of consecutive dialogues.

    Models treat it as they do a collated batch of `build_dialogue_graph` results, and without edges
    it costs far less. It has no `x`, does not unbatch, and trusts its rows to be finite or all NaN.

    Args:
        features: `[utterances, width]` for each modality. For a model that encodes one itself, a
            list of its raw inputs, in which an empty one is missing; no edge can then be weighed.
        lengths: The number of utterances in each dialogue.
        speaker: Each utterance's slot within its dialogue, as from `speaker_slots`.
        y: Class numbers, or `UNLABELLED`; or a row of floats an utterance, with NaN for none.
        gamma: As in `build_dialogue_graph`.
        window: As in `build_dialogue_graph`.
        role: Each utterance's role from 1, or 0 for a speaker who has none.
        edges: As in `build_dialogue_graph`.
    """
    inputs.check_gamma(gamma)
    past, future = inputs.window_reach(window)
    sizes = np.asarray(lengths, dtype=np.int64)
    inputs.check_length(int(sizes.max()))
    modalities = tuple(inputs.check_names(features))
    tensors = [x for x in features.values() if isinstance(x, Tensor)]
    device = tensors[0].device if tensors else None

    def indices(values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.int64, device=device)

    node_counts = sizes * len(modalities)
    y = np.full(sizes.sum(), UNLABELLED) if y is None else y
    graph = DialogueGraph(
        speaker=indices(speaker),
        role=None if role is None else indices(role),
        y=indices(y) if np.ndim(y) == 1 else torch.as_tensor(y, device=device),
        batch=indices(np.arange(len(sizes)).repeat(node_counts)),
        ptr=indices(np.append(0, node_counts.cumsum())),
        num_nodes=int(node_counts.sum()),
        spec=[
            DialogueSpec(n, modalities, float(gamma), min(past, n - 1), min(future, n - 1))
            for n in sizes.tolist()
        ],
        # In every graph, so that a batch shows whether any of its graphs had edges.
        as_built={"edge_index": indices(np.empty((2, 0), np.int64))},
    )
    present = []
    for name in modalities:
        if isinstance(x := features[name], Tensor):
            graph[name], has = x.nan_to_num(0.0), ~x[:, 0].isnan()
        else:
            graph[name], has = x, torch.tensor([*map(bool, x)], device=device)
        present.append(has)
    graph.present = torch.stack(present, 1)

    block_sizes = sizes.repeat(len(modalities))
    shifts = block_sizes.cumsum() - block_sizes - (sizes.cumsum() - sizes).repeat(len(modalities))
    graph.derive(
        node_type=indices(np.tile(node_types(modalities), len(sizes)).repeat(block_sizes)),
        utterance_index=indices(np.arange(node_counts.sum()) - shifts.repeat(block_sizes)),
    )
    if edges is None:
        edges = len(tensors) == len(features) and fits_unasked(graph)
    return graph.list_edges() if edges else graph


def fits_unasked(graph: DialogueGraph) -> bool:
    """Whether the graph's edges are few enough to be listed by default."""
    return sum(spec.max_edges for spec in graph.specs) <= MAX_EDGES_UNASKED
