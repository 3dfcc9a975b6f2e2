"""What one prediction rests on: hide each input in turn, and predict again."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from tqdm import tqdm

from erc_graph import ops
from erc_graph.data.dialogues import DialogueSet
from erc_graph.features.lines import is_present, without
from erc_graph.graph import speaker_slots
from erc_graph.models import MMGCN
from erc_graph.runs import Predictor

# Occlusion costs the square of a dialogue's length. No IEMOCAP or MELD dialogue is this long.
MAX_CONTEXT = 120


@dataclass(frozen=True)
class Influence:
    """How the turns at `positions` bear on one turn's predicted class.

    Attributes:
        probability: Of that class, given those turns with nothing hidden.
        without: `[turns, modalities + 1]`, its probability with one modality of one turn hidden,
            and lastly with all of them. NaN where there was nothing to hide.
        effect: The same, as the log-odds lost. These still move when a probability rounds to 1.
            For a rating, the standard deviations lost.
        edges: `[turns, modalities]`, MMGCN's normalised weights into the turn's nodes.
    """

    positions: range
    probability: float
    without: np.ndarray
    effect: np.ndarray
    edges: np.ndarray | None

    def strongest(self, count: int = 3) -> list[tuple[int, int]]:
        """The `(turn, modality)` cells of greatest effect, for or against."""
        size = np.nan_to_num(np.abs(self.effect[:, :-1]))
        ranked = np.argsort(-size, axis=None, kind="stable")[:count]
        return [divmod(int(cell), size.shape[1]) for cell in ranked if size.flat[cell]]


def influence(
    predictor: Predictor,
    data: DialogueSet,
    dialogue: int,
    position: int,
    label: int,
    lines: np.ndarray | None = None,
) -> Influence:
    """Explain class `label` at one turn, within the `MAX_CONTEXT` turns around it.

    `lines` are the corpus's, for a run that reads context: a hidden turn is then hidden from that.
    """
    rows = data.rows(np.array([dialogue]))
    start = max(0, min(position - MAX_CONTEXT // 2, len(rows) - MAX_CONTEXT))
    rows, target = rows[start : start + MAX_CONTEXT], position - start
    present = np.stack([is_present(vectors[rows]) for vectors in data.vectors.values()], 1)
    length, count = present.shape

    def copies(hidden: np.ndarray) -> DialogueSet:
        made = _copies(data, rows, hidden)
        if lines is not None:
            words = hidden[..., list(data.vectors).index("text")]
            made.vectors["text"] = np.concatenate([text_rows(tuple(mask)) for mask in words])
        return made

    @lru_cache(2)
    def text_rows(hidden: tuple[bool, ...]) -> np.ndarray:
        return predictor.text_rows(without(np.asarray(lines)[rows], np.array(hidden)))

    whole = copies(np.zeros((1, length, count), bool))
    base = predictor.probabilities(whole)[target]
    choices = np.vstack([np.eye(count, dtype=bool), np.ones(count, bool)])
    occluded = np.full((length, count + 1, len(base)), np.nan)
    for turn in tqdm(range(length), "Explaining", unit="turn", leave=False, delay=1, disable=None):
        masks = choices & present[turn]
        useful = masks.any(1)
        if useful.any():
            distinct, repeat = np.unique(masks[useful], axis=0, return_inverse=True)
            hidden = np.zeros((len(distinct), length, count), bool)
            hidden[:, turn] = distinct
            found = predictor.probabilities(copies(hidden))[target::length]
            occluded[turn, useful] = found[repeat.ravel()]

    edges = _edge_weights(predictor, whole, target)
    return Influence(
        range(start, start + length),
        float(base[label]),
        occluded[..., label],
        predictor.target.evidence(base, label) - predictor.target.evidence(occluded, label),
        None if edges is None else np.where(present & present[target], edges, np.nan),
    )


def _copies(data: DialogueSet, rows: np.ndarray, hidden: np.ndarray) -> DialogueSet:
    """`rows` as one dialogue for each `[turns, modalities]` mask in `hidden`."""
    repeated = np.tile(rows, len(hidden))
    masks = dict(zip(data.vectors, hidden.reshape(len(repeated), -1).T, strict=True))
    return DialogueSet(
        {m: without(data.vectors[m][repeated], masks[m]) for m in masks},
        np.tile(speaker_slots(data.speaker[rows].tolist()), len(hidden)),
        data.y[repeated],
        np.arange(len(repeated)),
        np.arange(len(hidden) + 1) * len(rows),
        data.role[repeated],
    )


def _edge_weights(predictor: Predictor, dialogue: DialogueSet, target: int) -> np.ndarray | None:
    """The target's row of the adjacency within each modality, as in MMGCN's Figure 4."""
    model = next((part for part in predictor.model.modules() if isinstance(part, MMGCN)), None)
    if model is None or not model.gcn.convs or list(model.in_channels) != list(dialogue.vectors):
        return None
    calls = []
    with model.gcn.register_forward_pre_hook(lambda _, inputs: calls.append(inputs)):
        predictor.probabilities(dialogue)
    nodes, topology = calls[0]
    length, count, _ = nodes.shape
    identity = torch.eye(length * count).to(nodes).view(length, count, -1)
    received = ops.angular_adjacency(nodes, topology).propagate(identity)[target]
    return received.view(count, length, count).diagonal(dim1=0, dim2=2).cpu().numpy()
