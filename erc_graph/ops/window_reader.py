"""Reading windows of dialogues with a Hugging Face encoder."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..constants import ENCODER_FAMILIES
from ..errors import InputError
from ..portable.live import LiveText
from ..portable.windows import DialogueTokenizer, TokenWindow
from .packed_attention import pack_attention

_MAX_WINDOW = 512
_TOKENS_A_PASS = 2048


class WindowReader:
    """Runs windows end to end without padding.

    Args:
        transformer: A Hugging Face model of one of `ENCODER_FAMILIES`; it is changed in place.
        tokenizer: Its `tokenizers.Tokenizer`.
    """

    def __init__(self, transformer: Any, tokenizer: Any) -> None:
        if tokenizer.num_special_tokens_to_add(False) != 2:
            raise InputError("the encoder's tokenizer must put one token on each side of a text")
        config, self.transformer = transformer.config, transformer
        self.first_position = config.pad_token_id + 1 if ENCODER_FAMILIES[config.model_type] else 0
        size = min(config.max_position_embeddings - self.first_position, _MAX_WINDOW)
        self.tokenizer = DialogueTokenizer(tokenizer, size)
        self.blocks = next(m for m in transformer.modules() if isinstance(m, torch.nn.ModuleList))
        transformer.pooler = None
        pack_attention(transformer)

    def passes(self, windows: Iterable[TokenWindow]) -> Iterator[list[TokenWindow]]:
        """Runs of windows, each few enough to read at once."""
        taken: list[TokenWindow] = []
        size = 0
        for window in windows:
            if size + len(window.tokens) > _TOKENS_A_PASS:
                yield taken
                taken, size = [], 0
            taken.append(window)
            size += len(window.tokens)
        yield taken

    def read(
        self, windows: Sequence[TokenWindow], past_only: bool, layers: Sequence[int] = ()
    ) -> tuple[Tensor, Tensor]:
        """The turn and the state of each token that these windows own.

        Args:
            windows: As from `passes`.
            past_only: Whether a turn attends to itself and to earlier turns alone.
            layers: Those to average; by default the last.
        """
        owners = [owner for window in windows for owner in window.owners]
        owned = [index for index, owner in enumerate(owners) if owner >= 0]
        states = self._states(windows, past_only, layers)
        return torch.tensor(owners, device=states.device)[owned], states[owned].float()

    def live(self, layers: Sequence[int] = ()) -> LiveText:
        """The start of a conversation that is read past-only."""

        @torch.no_grad()
        def read_on(window: TokenWindow, seen: int, past: dict | None) -> tuple[np.ndarray, dict]:
            memory = dict(past or {})
            return self._states([window], True, layers, seen, memory).float().cpu().numpy(), memory

        return LiveText(self.tokenizer, read_on)

    def _states(
        self,
        windows: Sequence[TokenWindow],
        past_only: bool,
        layers: Sequence[int],
        seen: int = 0,
        memory: dict | None = None,
    ) -> Tensor:
        """With one window, `memory` may stand for the first `seen` tokens, and gains the rest."""
        device, masks = self.transformer.device, []
        tokens: list[int] = []
        positions: list[int] = []
        for window in windows:
            tokens += [self.tokenizer.opening, *window.tokens]
            positions += range(self.first_position, self.first_position + len(window.tokens) + 1)
            turn = torch.tensor([window.turns[0], *window.turns], device=device)
            masks.append(torch.where((turn > turn[seen:, None]) & past_only, -torch.inf, 0.0))
        out = self.transformer(
            input_ids=torch.tensor([tokens[seen:]], device=device),
            position_ids=torch.tensor([positions[seen:]], device=device),
            window_masks=masks,
            memory=memory,
            output_hidden_states=bool(layers),
        )
        states: Any = sum(out.hidden_states[i] for i in layers) / len(layers) if layers else out[0]
        return states[0]
