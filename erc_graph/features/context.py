"""Text features of a turn that is read in its conversation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.language import ENGLISH_ENCODER
from erc_graph.features.store import digest
from erc_graph.features.text import TextEncoder
from erc_graph.files import atomic_path, cache_dir
from erc_graph.portable.encoder import OnnxEncoder
from erc_graph.portable.live import LiveText
from erc_graph.portable.windows import TokenWindow

if TYPE_CHECKING:
    from erc_graph.ops.window_reader import WindowReader


def middle_layers(depth: int) -> range:
    """5 to 10 of 12. The lowest layers know only words, and the highest serve pretraining."""
    return range(round(5 / 12 * depth), round(10 / 12 * depth) + 1)


class Turn(NamedTuple):
    """One of a dialogue's lines."""

    lines: Sequence[str]
    position: int


class ContextEncoder(TextEncoder):
    """The mean over a turn's tokens, when a frozen transformer reads its whole dialogue.

    Args:
        model: A Hugging Face name or a local folder, of a family that can be fine-tuned.
        layers: The layers to average. By default the middle ones, 5 to 10 of 12.
        past_only: Whether a turn is read with earlier turns alone.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
        precision: `float32`, or `int8` wherever the processor is faster in it. By default `int8`
            for the English default alone, whose labels are measured to hold.
    """

    batch_size = 2048

    def __init__(
        self,
        model: str | Path = ENGLISH_ENCODER,
        layers: Sequence[int] | None = None,
        past_only: bool = False,
        revision: str | None = None,
        device: str = "cpu",
        precision: str | None = None,
    ) -> None:
        super().__init__(model, layers, revision, device)
        if precision not in (None, "float32", "int8"):
            raise InputError(f"{self.name}: precision must be float32 or int8, got {precision!r}")
        self.int8 = precision == "int8" if precision else self.name == ENGLISH_ENCODER
        self.past_only = bool(past_only)
        self._in_int8: OnnxEncoder | None = None
        self._last: tuple[Sequence[str], list[TokenWindow]] = (), []

    @property
    def settings(self) -> dict[str, Any]:
        own = {"past_only": self.past_only} | ({"precision": "int8"} if self.int8 else {})
        return super().settings | own

    def default_layers(self) -> Sequence[int]:
        return middle_layers(self.outline.get("num_hidden_layers") or self.config.num_hidden_layers)

    def extract(self, inputs: Sequence[Any]) -> np.ndarray:
        """A vector for each `Turn`."""
        import torch

        dialogues, wanted, num_turns = [], [], 0  # turns are numbered across the dialogues
        for lines, group in groupby(inputs, lambda turn: turn.lines):
            positions = [turn.position for turn in group]
            dialogues.append((lines, set(positions), num_turns))
            wanted += [num_turns + position for position in positions]
            num_turns += len(lines)
        windows = (window for each in dialogues for window in self._windows(*each))
        if int8 := self._quantized():
            return int8.means(windows, wanted, torch.get_num_threads())

        rows = torch.full((num_turns,), len(inputs))  # the spare row takes what is only context
        rows[wanted] = torch.arange(len(inputs))
        sums, counts = torch.zeros(len(inputs) + 1, self.width), torch.zeros(len(inputs) + 1)
        for some in self.reader.passes(windows):
            with torch.no_grad():
                turns, states = self.reader.read(some, self.past_only, self.layers)
            sums.index_add_(0, owners := rows[turns.cpu()], states.cpu())
            counts += owners.bincount(minlength=len(counts))
        return (sums / counts[:, None])[rows[wanted]].numpy()

    def live(self) -> LiveText:
        """The start of a conversation that is read a turn at a time, and so past-only."""
        return int8.live() if (int8 := self._quantized()) else self.reader.live(self.layers)

    def _quantized(self) -> OnnxEncoder | None:
        """Its graph is cached, which spares later processes the seconds of loading the model."""
        if self._in_int8 or not self.int8:
            return self._in_int8
        from erc_graph.ops import onnx  # slow to import

        if not onnx.gains_by_int8(self.outline, self.device):
            return None
        key = digest(onnx.graph_version().hex(), self.revision, self.layers, self.past_only)
        file = cache_dir() / "encoders" / f"{key.hex()}.onnx"
        try:
            self._in_int8 = OnnxEncoder(file.read_bytes())
        except Exception:  # absent or damaged; ONNX Runtime's errors have no base of their own
            graph = onnx.encoder_graph(self.reader, self.past_only, self.layers)
            self._in_int8 = OnnxEncoder(graph)
            with suppress(InputError), atomic_path(file) as scratch:  # the cache may be read-only
                scratch.write_bytes(graph)
        return self._in_int8

    def _windows(self, lines: Sequence[str], asked: set[int], first: int) -> Iterator[TokenWindow]:
        """Those of a dialogue that own a turn that is asked for."""
        known, windows = self._last
        if lines != known:  # a long dialogue spans many calls
            tokenizer = (self._in_int8 or self.reader).tokenizer
            windows = list(tokenizer.windows(lines, [len(lines)], self.past_only))
            self._last = lines, windows
        return (each.after(first) for each in windows if not asked.isdisjoint(each.turns[each.own]))

    @cached_property
    def reader(self) -> WindowReader:
        from erc_graph.ops.window_reader import WindowReader

        if not self.has_known_family:
            raise InputError(
                f"{self.name} is a {self.config.model_type} model, which cannot read a turn in its "
                "dialogue; use the kind text-encoder"
            )
        return WindowReader(self._encoder, self.tokenizer.backend_tokenizer)
