"""Predicted conversations as the page shows them, and the names by which users point at turns."""

from dataclasses import dataclass

import numpy as np

from erc_graph.errors import InputError
from erc_graph.io import Corpus
from erc_graph.targets import Regression, Target

# Enough context to be worth explaining, and few enough turns to take in at a glance.
_DEFAULT_LENGTH = 12


@dataclass(frozen=True)
class Turn:
    """`number` counts from 1 in spoken order. `label` is `""` if there is none."""

    dialogue: str
    number: int
    speaker: str
    text: str
    label: str
    predicted: str
    probability: float

    @property
    def wrong(self) -> bool:
        return self.label not in ("", self.predicted)


class Conversations:
    """A corpus with its `[turns, classes]` probabilities.

    `predicted` is a class a turn, or for the other tasks a row.
    """

    def __init__(self, corpus: Corpus, probabilities: np.ndarray, target: Target) -> None:
        self.corpus, self.probabilities, self.label_names = corpus, probabilities, target.names
        self.target, self.predicted = target, target.decide(probabilities)
        self.lengths, self.names = np.diff(corpus.ptr), dialogue_names(corpus)

    def row(self, dialogue: int, position: int) -> int:
        return int(self.corpus.order[self.corpus.ptr[dialogue] + position])

    def turn(self, dialogue: int, position: int) -> Turn:
        row, turns = self.row(dialogue, position), self.corpus.turns
        speaker, text, label = (
            str(turns[name].iat[row]) if name in turns else ""
            for name in ("speaker", "text", "label")
        )
        (predicted,) = self.target.texts(self.predicted[[row]])
        if label:
            (label,) = self.target.texts(self.target.encode([label]))
        probability = float(self.probabilities[row, self.foremost(row)])
        return Turn(
            self.names[dialogue], position + 1, speaker, text, label, predicted, probability
        )

    def foremost(self, row: int) -> int:
        """The class, the likeliest of the labels given, or the most unusual rating."""
        if self.predicted.ndim == 1:
            return int(self.predicted[row])
        if isinstance(self.target, Regression):
            return int(
                np.abs((self.predicted[row] - self.target.mean) / self.target.deviation).argmax()
            )
        return int((self.predicted[row] + self.probabilities[row]).argmax())

    def turns(self, dialogue: int, positions: range) -> list[Turn]:
        return [self.turn(dialogue, position) for position in positions]


def dialogue_names(corpus: Corpus) -> list[str]:
    """Each dialogue's id; `split/id` where ids restart in each split."""
    first = corpus.turns.iloc[corpus.order[corpus.ptr[:-1]]]
    ids = first["dialogue"].astype(str)
    return ids.mask(ids.duplicated(keep=False), first["split"].astype(str) + "/" + ids).tolist()


def find_turn(corpus: Corpus, place: str | None) -> tuple[int, int]:
    """The dialogue and position that `DIALOGUE:TURN` names, or those of a default turn."""
    lengths, names = np.diff(corpus.ptr), dialogue_names(corpus)
    if place is None:
        dialogue = int(np.abs(np.log(lengths / _DEFAULT_LENGTH)).argmin())
        return dialogue, int(lengths[dialogue]) - 1
    name, colon, number = str(place).rpartition(":")
    if not (colon and number.isdecimal()):
        raise InputError(f"explain takes DIALOGUE:TURN, such as {names[0]}:1, not {place!r}")
    if name not in names:
        if alike := [full for full in names if full.partition("/")[2] == name]:
            raise InputError(f"explain: dialogue {name!r} is ambiguous; use {' or '.join(alike)}")
        raise InputError(
            f"explain: no dialogue {name!r} in this report; name one such as {names[0]!r}, "
            "or choose another split"
        )
    dialogue = names.index(name)
    if not 1 <= int(number) <= lengths[dialogue]:
        raise InputError(f"explain: {name!r} has turns 1 to {lengths[dialogue]}, not {number}")
    return dialogue, int(number) - 1
