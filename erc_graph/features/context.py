"""Text features of a turn that is read in its conversation."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.language import ENGLISH_ENCODER
from erc_graph.features.text import TextEncoder

if TYPE_CHECKING:
    from erc_graph.ops.token_windows import TokenWindow
    from erc_graph.ops.window_reader import WindowReader

# As shares of the depth. The lowest layers know only words, and the highest serve pretraining.
_LOWEST, _HIGHEST = 5 / 12, 10 / 12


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
    """

    batch_size = 512

    def __init__(
        self,
        model: str | Path = ENGLISH_ENCODER,
        layers: Sequence[int] | None = None,
        past_only: bool = False,
        revision: str | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(model, layers, revision, device)
        self.past_only = bool(past_only)
        self._last: tuple[Sequence[str], list[TokenWindow]] = (), []

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, "past_only": self.past_only}

    def default_layers(self) -> Sequence[int]:
        depth = self.outline.get("num_hidden_layers") or self.config.num_hidden_layers
        return range(round(_LOWEST * depth), round(_HIGHEST * depth) + 1)

    def extract(self, inputs: Sequence[Any], memory: dict | None = None) -> np.ndarray:
        """A vector for each `Turn`. A live conversation may keep a `memory` between its turns."""
        import torch

        wanted, windows, num_turns = self._windows(inputs)
        rows = torch.full((num_turns,), len(inputs))  # the spare row takes what is only context
        rows[wanted] = torch.arange(len(inputs))
        sums, counts = torch.zeros(len(inputs) + 1, self.width), torch.zeros(len(inputs) + 1)
        for some in self._reader.passes(windows) if memory is None else zip(windows):
            with torch.no_grad():
                turns, states = self._reader.read(some, self.past_only, self.layers, memory)
            sums.index_add_(0, owners := rows[turns.cpu()], states.cpu())
            counts += owners.bincount(minlength=len(counts))
        return (sums / counts[:, None])[rows[wanted]].numpy()

    def _windows(self, inputs: Sequence[Turn]) -> tuple[list[int], list["TokenWindow"], int]:
        """Each input's number, the windows that own any input, and the number of turns.

        Turns are numbered across the dialogues.
        """
        wanted, windows, first = [], [], 0
        for lines, group in groupby(inputs, lambda turn: turn.lines):
            positions = [turn.position for turn in group]
            asked = set(positions)
            windows += [
                window.after(first)
                for window in self._dialogue_windows(lines)
                if not asked.isdisjoint(window.turns[window.own])
            ]
            wanted += [first + position for position in positions]
            first += len(lines)
        return wanted, windows, first

    def _dialogue_windows(self, lines: Sequence[str]) -> list["TokenWindow"]:
        known, windows = self._last
        if lines != known:  # a long dialogue spans many calls
            windows = list(self._reader.windows(self._reader.tokenize(lines), self.past_only))
            self._last = lines, windows
        return windows

    @cached_property
    def _reader(self) -> "WindowReader":
        from erc_graph.ops.window_reader import WindowReader

        if not self.has_known_family:
            raise InputError(
                f"{self.name} is a {self.config.model_type} model, which cannot read a turn in its "
                "dialogue; use the kind text-encoder"
            )
        return WindowReader(self._encoder, self.tokenizer.backend_tokenizer)
