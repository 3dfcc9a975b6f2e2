"""An epoch's batches, and one process's shard of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from erc_graph.config import Config
from erc_graph.data.dialogues import DialogueSet
from erc_graph.data.preparation import PreparedData
from erc_graph.features.lines import are_lines
from erc_graph.graph import DialogueGraph

# About the length at which MMGCN spends as much on pairs of turns as on turns.
_PAIRS_DOMINATE = 400


@dataclass(frozen=True)
class Shard:
    """A shard's place in its batch. Each weight averages 1 over the processes.

    Attributes:
        batch_dialogues: How many dialogues the whole batch has.
        by_labels: The weight of a mean over its labelled turns, class weights included.
        by_turns: The weight of a mean over all its turns.
    """

    batch_dialogues: int
    by_labels: float
    by_turns: float


def epoch_batches(data: PreparedData, config: Config, epoch: int) -> Iterator[DialogueGraph]:
    """The training batches of one epoch, which depend on the seed and the epoch alone."""
    for chosen, text_only in _draws(data, config, epoch):
        yield data.dialogues.batch(chosen, config, text_only)


def epoch_shards(
    data: PreparedData,
    config: Config,
    epoch: int,
    rank: int,
    size: int,
    weigh: Callable[[Tensor], Tensor],
) -> Iterator[DialogueGraph]:
    """One process's part of each of `epoch_batches`, with a `Shard` as its `shard`.

    `weigh` gives each turn's weight in the loss, from its `y`.
    """
    dialogues = data.dialogues
    for chosen, text_only in _draws(data, config, epoch):
        mine = owners(dialogues, chosen, size) == rank
        lengths, y = dialogues.lengths(chosen), dialogues.y[dialogues.rows(chosen)]
        weights = weigh(torch.from_numpy(y)).double().numpy()
        rows = mine.repeat(lengths)
        shares = weights[rows].sum() / weights.sum(), rows.mean()
        if not mine.any():  # every process must take the step, so this one does at no weight
            mine[lengths.argmin()] = True
        batch = dialogues.batch(chosen[mine], config, text_only[mine])
        batch.shard = Shard(len(chosen), *(size * float(share) for share in shares))
        yield batch


def owners(data: DialogueSet, dialogues: np.ndarray, size: int) -> np.ndarray:
    """A rank for each dialogue: the costliest first, each to the process with the least so far."""
    lengths = data.lengths(dialogues)
    costs = lengths * (1 + lengths / _PAIRS_DOMINATE)
    for lines in filter(are_lines, data.vectors.values()):  # an encoder outweighs the model
        characters = [len(str(line)) for line in lines[data.rows(dialogues)]]
        costs = np.add.reduceat(characters, lengths.cumsum() - lengths)
    loads, ranks = np.zeros(size), np.empty(len(dialogues), dtype=np.int64)
    for index in np.argsort(-costs, kind="stable"):
        ranks[index] = loads.argmin()
        loads[ranks[index]] += costs[index]
    return ranks


def _draws(
    data: PreparedData, config: Config, epoch: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    random = np.random.default_rng([config.seed, epoch])
    shuffled = random.permutation(data.splits["train"])
    for chosen in data.dialogues.cut(shuffled, config.batch_size, config.batch_utterances):
        yield chosen, random.random(len(chosen)) < config.modality_dropout
