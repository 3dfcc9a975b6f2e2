"""Labelling a conversation as it happens."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from erc_graph.data.dialogues import DialogueSet
from erc_graph.errors import InputError
from erc_graph.graph import speaker_slots
from erc_graph.io.cells import fold
from erc_graph.targets.classification import Prediction

if TYPE_CHECKING:
    from erc_graph.runs.predictor import Predictor


class Stream:
    """One conversation, from `Predictor.stream`.

    Each turn's features are extracted once. The model, which costs far less, reads the whole
    conversation again by the same code as offline, so the answers are the offline ones.
    """

    def __init__(self, predictor: "Predictor") -> None:
        if not predictor.config.past_only:
            raise InputError(
                "this run reads later turns, so it cannot stream; "
                "train it with past_only=True (--past-only)"
            )
        self._predictor = predictor
        self._speakers: list[str] = []
        self._vectors: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._speakers)

    def predict(self, turn: Mapping[str, Any]) -> Prediction:
        """Add a turn, given as for `Predictor.predict`, and label it. A refused one is not kept."""
        corpus = self._predictor.read([turn])[0] if isinstance(turn, Mapping) else None
        if corpus is None or len(corpus) != 1:
            raise InputError('a stream takes one turn at a time, as {"speaker": ..., "text": ...}')
        new = self._predictor.encode(corpus, allow_missing=True, allow_empty=True)
        speakers = [*self._speakers, fold(corpus.turns["speaker"].iat[0])]
        vectors = {
            name: _appended(self._vectors.get(name), row[new.order])
            for name, row in new.vectors.items()
        }

        count = len(speakers)
        so_far = DialogueSet(
            dict(vectors),
            speaker_slots(speakers),
            new.y.repeat(count),
            order=np.arange(count),
            ptr=np.array([0, count]),
        )
        (answer,) = self._predictor.target.predictions(self._predictor.probabilities(so_far)[-1:])
        self._speakers, self._vectors = speakers, vectors
        return answer


def _appended(earlier: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    return rows if earlier is None else np.concatenate([earlier, rows])
