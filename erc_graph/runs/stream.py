"""Labelling a conversation as it happens."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from erc_graph.data.dialogues import DialogueSet
from erc_graph.errors import InputError
from erc_graph.features.lines import dialogue_lines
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
        self._said: list[tuple[str, str, str]] = []  # speaker, role and text
        self._vectors: dict[str, np.ndarray] = {}
        self._roles: list[int] = []
        self._memory: dict = {}

    def __len__(self) -> int:
        return len(self._said)

    def predict(self, turn: Mapping[str, Any]) -> Prediction:
        """Add a turn, given as for `Predictor.predict`, and label it. A refused one is not kept."""
        corpus = self._predictor.read([turn])[0] if isinstance(turn, Mapping) else None
        if corpus is None or len(corpus) != 1:
            raise InputError('a stream takes one turn at a time, as {"speaker": ..., "text": ...}')
        predictor, row = self._predictor, corpus.turns.iloc[0]
        said = [
            *self._said,
            (fold(row["speaker"]), row.get("role", row["speaker"]), row.get("text", "")),
        ]
        if predictor.reads_context:  # its text is read below, with what came before
            corpus = replace(corpus, turns=corpus.turns.drop(columns="text", errors="ignore"))
        new = predictor.encode(corpus, allow_missing=True, allow_empty=True)
        rows = {name: values[new.order] for name, values in new.vectors.items()}
        if predictor.reads_context:
            lines = dialogue_lines(*zip(*said, strict=True))
            rows["text"] = predictor.text_rows(lines, len(self), self._memory)
        vectors = {name: _appended(self._vectors.get(name), each) for name, each in rows.items()}
        roles, count = [*self._roles, *new.role], len(said)

        so_far = DialogueSet(
            dict(vectors),
            speaker_slots(speaker for speaker, _, _ in said),
            new.y.repeat(count),
            order=np.arange(count),
            ptr=np.array([0, count]),
            role=np.array(roles),
        )
        (answer,) = predictor.target.predictions(predictor.probabilities(so_far)[-1:])
        self._said, self._vectors, self._roles = said, vectors, roles
        return answer


def _appended(earlier: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    return rows if earlier is None else np.concatenate([earlier, rows])
