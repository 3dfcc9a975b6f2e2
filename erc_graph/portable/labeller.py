"""An exported run."""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .decisions import DECISION, decide
from .encoder import OnnxEncoder, open_session
from .lines import Line, as_integer, dialogue_lines, fold, tidy

FORMAT, FORMAT_VERSION = "erc_graph export", 2

_TURNS_AT_ONCE = 4096
_KEYS = {"speaker", "text", "dialogue"}


class Labeller:
    """Labels turns as the run did. Several threads may share one.

    Args:
        folder: What `erc-graph export` wrote.
        threads: How many a call uses; by default one for each processor.

    Attributes:
        label_names: The classes.
    """

    def __init__(self, folder: str | os.PathLike[str], threads: int | None = None) -> None:
        folder = Path(folder).expanduser()
        self.about = about = json.loads((folder / "labeller.json").read_bytes())
        if about["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{folder}: exported by a later version; use the code in that folder")
        self.label_names: list[str] = about["label_names"]
        self.threads = threads or _processors()
        self._roles = {fold(role): number for number, role in enumerate(about["roles"] or (), 1)}
        self._encoder = OnnxEncoder(str(folder / "encoder.onnx"))
        self._graph = open_session(str(folder / "graph.onnx"))

    def predict(self, data: Sequence[Any]) -> list[Any]:
        """A label and probabilities for each turn; for a list of dialogues, a list of each.

        A turn is `{"speaker": ..., "text": ...}`, and turns come in spoken order. In one list, a
        `"dialogue"` key may tell several dialogues apart. Bad input raises `ValueError`.
        """
        if not isinstance(data, list | tuple):
            raise ValueError("give a list of turns, or a list of such lists")
        is_nested = all(isinstance(each, list | tuple) for each in data)
        lists = data if is_nested else [data]
        turns = [turn for each in lists for turn in each]
        dialogues: dict[tuple[int, str], list[int]] = {}
        for row, number in enumerate(n for n, each in enumerate(lists) for _ in each):
            _check(turns[row], row)
            dialogues.setdefault((number, _text(turns[row].get("dialogue"))), []).append(row)
        if max(map(len, dialogues.values()), default=0) > self.about["max_turns"]:
            raise ValueError(f"a dialogue has over {self.about['max_turns']:,} turns; split it")

        probabilities = np.empty((len(turns), len(self.label_names)), np.float32)
        for some in _in_batches(list(dialogues.values())):
            found = self._probabilities([[turns[row] for row in rows] for rows in some])
            probabilities[np.concatenate(some)] = found
        chosen = decide(probabilities, *map(self.about.get, DECISION))
        answers = (
            {
                "label": self.label_names[y],
                "probabilities": dict(zip(self.label_names, row, strict=True)),
            }
            for y, row in zip(chosen, probabilities.tolist(), strict=True)
        )
        return [list(islice(answers, len(each))) for each in lists] if is_nested else list(answers)

    def _probabilities(self, dialogues: list[list[Mapping[str, Any]]]) -> np.ndarray:
        read = [self._read(turns) for turns in dialogues]
        lines, lengths = [str(line) for each, _ in read for line in each], [*map(len, dialogues)]
        windows = self._encoder.tokenizer.windows(lines, lengths, self.about["past_only"])
        means = self._encoder.means(windows, range(len(lines)), self.threads)
        wanted, found = [each.name for each in self._graph.get_inputs()], []
        for text, (_, inputs) in zip(
            np.split(means, np.cumsum(lengths[:-1], dtype=int)), read, strict=True
        ):
            inputs["text"] = text
            found += self._graph.run(None, {name: inputs[name] for name in wanted})
        return np.concatenate(found)

    def _read(self, turns: list[Mapping[str, Any]]) -> tuple[list[Line], dict[str, np.ndarray]]:
        """A dialogue's lines, and what else the graph takes."""
        names = [_text(turn.get("speaker")) for turn in turns]
        speakers, slots = [*map(fold, names)], dict[str, int]()
        roles = [self._roles.get(speaker, 0) for speaker in speakers]
        if (known := self.about["roles"]) is not None:  # or else the encoder reads every name
            names = [known[role - 1] if role else "" for role in roles]
        lines = dialogue_lines(speakers, names, [_text(turn["text"]) for turn in turns])
        return lines, {
            "spoken": np.array([*map(bool, lines)]),
            "speaker": np.array(
                [slots.setdefault(each, len(slots)) for each in speakers], np.int64
            ),
            "role": np.array(roles, np.int64),
        }


def _check(turn: Any, row: int) -> None:
    # Under another key, a speaker would be passed over in silence.
    if (
        not isinstance(turn, Mapping)
        or "text" not in turn
        or not ("speaker" in turn or {*turn} <= _KEYS)
    ):
        raise ValueError(
            f'turn {row + 1}: expected {{"speaker": ..., "text": ...}}, got {turn!r:.80}'
        )
    for key in _KEYS:
        if isinstance(turn.get(key), list | tuple | set | Mapping | bytes):
            raise ValueError(f"turn {row + 1}: the {key} must be text, got {turn[key]!r:.80}")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return tidy(value)
    return "" if value is None or value != value else as_integer(str(value))


def _in_batches(dialogues: list[list[int]]) -> list[list[list[int]]]:
    """So that memory does not grow with the number of dialogues."""
    batches: dict[int, list[list[int]]] = {}
    for rows, end in zip(dialogues, np.cumsum([*map(len, dialogues)]), strict=True):
        batches.setdefault(end // _TURNS_AT_ONCE, []).append(rows)
    return list(batches.values())


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
