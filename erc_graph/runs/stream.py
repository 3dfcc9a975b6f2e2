"""Labelling a conversation as it happens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from erc_graph import nn, ops
from erc_graph.data.dialogues import DialogueSet
from erc_graph.errors import InputError
from erc_graph.features.lines import without
from erc_graph.models import Exportable, ModelOutput, list_models, model_class
from erc_graph.models.finetuned import FineTuned
from erc_graph.portable.lines import Line, dialogue_lines, fold
from erc_graph.runs.network import Network
from erc_graph.targets import Prediction

if TYPE_CHECKING:
    from erc_graph.runs.predictor import Predictor

_TEXTS_CHECKED = 8  # for their language


class _Turn(NamedTuple):
    """What a model takes of one turn, as arrays of one row."""

    vectors: dict[str, np.ndarray]
    speaker: np.ndarray
    role: np.ndarray


class Stream:
    """One conversation, from `Predictor.stream`.

    The encoder and the model keep what they made of earlier turns, and work on the new one alone.
    A model of your own reads the whole conversation again.
    """

    def __init__(self, predictor: Predictor) -> None:
        if not predictor.config.past_only:
            raise InputError(
                "this run reads later turns, so it cannot stream; "
                "train it with past_only=True (--past-only)"
            )
        self._predictor, model = predictor, predictor.model
        self._tuned = model if isinstance(model, FineTuned) else None
        self._model: Any = self._tuned.model if self._tuned else model
        self._device = next(model.parameters()).device
        self._answer = self._continued if _can_continue(self._model) else self._read_again
        self._text = encoder.live() if (encoder := predictor.context_encoder) else None
        self._past: Any = None
        self._length, self._speaker = 0, ""
        self._slots: dict[str, int] = {}
        self._texts: list[str] = []

    def __len__(self) -> int:
        return self._length

    @torch.no_grad()
    def predict(self, turn: Mapping[str, Any]) -> Prediction:
        """Add a turn, given as for `Predictor.predict`, and label it. A refused one is not kept."""
        predictor, live = self._predictor, self._text
        corpus = predictor.read([turn])[0] if isinstance(turn, Mapping) else None
        if corpus is None or len(corpus) != 1:
            raise InputError('a stream takes one turn at a time, as {"speaker": ..., "text": ...}')
        row = corpus.turns.iloc[0]
        speaker, texts = fold(row["speaker"]), [*self._texts, row.get("text", "")][-_TEXTS_CHECKED:]
        if live:  # its text is read below, with what came before
            corpus = replace(corpus, turns=corpus.turns.drop(columns="text", errors="ignore"))
        new = predictor.encode(corpus, allow_missing=True, allow_empty=True)
        vectors = {name: values[new.order] for name, values in new.vectors.items()}
        if live:
            predictor.check_language(texts)
            role = row.get("role", row["speaker"])
            _, line = dialogue_lines([self._speaker, speaker], ["", role], ["", texts[-1]])
            mean, live = live.add(str(line))
            text, vectors["text"] = self._text_rows(mean[None], line)
        slot = self._slots.get(speaker, len(self._slots))

        predictor.network.eval()
        logits, past = self._answer(_Turn(vectors, np.array([slot]), new.role))
        if self._tuned:
            logits = self._tuned.mixed(ModelOutput.of(logits), self._tensor(text)).logits
        (answer,) = predictor.target.predictions(predictor.calibrated(logits.float().cpu().numpy()))
        self._text, self._past, self._speaker, self._texts = live, past, speaker, texts
        self._slots[speaker], self._length = slot, self._length + 1
        return answer

    def _text_rows(self, mean: np.ndarray, line: Line) -> tuple[np.ndarray, np.ndarray]:
        """A line's vector, and the same as the model takes it: missing if nothing was said."""
        if self._tuned:
            text = self._tuned.encoder.normalize(torch.from_numpy(mean)).numpy()
        else:
            text = self._predictor.run.scalers["text"](mean)
        return text, without(text, np.array([not line]))

    def _continued(self, turn: _Turn) -> tuple[Tensor, ops.NextRow]:
        config, row = self._predictor.config, ops.NextRow(self._past, self._device)
        features = {name: self._tensor(values) for name, values in turn.vectors.items()}
        model = Exportable(self._model, config.gamma, config.window)
        return model.logits(row, features, self._tensor(turn.speaker), self._tensor(turn.role)), row

    def _read_again(self, turn: _Turn) -> tuple[Tensor, _Turn]:
        if before := self._past:
            vectors = {m: np.concatenate([before.vectors[m], x]) for m, x in turn.vectors.items()}
            turn = _Turn(vectors, *map(np.append, before[1:], turn[1:], strict=True))
        predictor, count = self._predictor, len(turn.speaker)
        y, order, ptr = (
            predictor.target.encode([""] * count),
            np.arange(count),
            np.array([0, count]),
        )
        so_far = DialogueSet(dict(turn.vectors), turn.speaker, y, order, ptr, turn.role)
        network = Network(self._model, predictor.config, predictor.target.width)
        return self._tensor(network.predict(so_far, so_far.numbers)["logits"][-1:]), turn

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._device)


def _can_continue(model: torch.nn.Module) -> bool:
    """Whether all that reaches across turns is done by operators that can keep their state."""
    return any(type(model) is model_class(name) for name in list_models()) and all(
        type(part).__module__.startswith(("erc_graph.", "torch.", "torch_geometric.nn.aggr."))
        and not (isinstance(part, nn.DeepGCN) and part.lists_edges)
        for part in model.modules()
    )
