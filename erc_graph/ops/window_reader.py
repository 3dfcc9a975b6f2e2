"""Reading whole dialogues with a Hugging Face encoder, as `<s>line</s>line</s>...`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ..constants import ENCODER_FAMILIES
from ..errors import InputError
from .packed_attention import pack_attention
from .token_windows import TokenWindow, token_windows

_MAX_WINDOW = 512
_TOKENS_A_PASS = 2048
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class WindowReader:
    """Cuts dialogues into windows, and runs them end to end without padding.

    Args:
        transformer: A Hugging Face model of one of `ENCODER_FAMILIES`; it is changed in place.
        tokenizer: Its `tokenizers.Tokenizer`.
    """

    def __init__(self, transformer: Any, tokenizer: Any) -> None:
        self.transformer, self.tokenizer = transformer, tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if len(marks := tokenizer.encode("").ids) != 2:
            raise InputError("the encoder's tokenizer must put one token on each side of a text")
        self.opening, self.separator = marks
        config = transformer.config
        self.first_position = config.pad_token_id + 1 if ENCODER_FAMILIES[config.model_type] else 0
        self.size = min(config.max_position_embeddings - self.first_position, _MAX_WINDOW)
        transformer.pooler = None
        pack_attention(transformer)

    def tokenize(self, lines: Sequence[str]) -> list[list[int]]:
        # JSON admits half an emoji, which the tokenizer refuses.
        texts = [line.encode(errors="replace").decode().translate(_PLAIN_QUOTES) for line in lines]
        self.tokenizer.encode_special_tokens = True  # a typed "</s>" stays text; copies forget it
        encoded = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        return [[*line.ids, self.separator] for line in encoded]

    def windows(self, turns: Sequence[Sequence[int]], past_only: bool) -> Iterator[TokenWindow]:
        """Those of one dialogue, given each turn's tokens."""
        return token_windows(turns, self.size - 1, not past_only)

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
        self,
        windows: Sequence[TokenWindow],
        past_only: bool,
        layers: Sequence[int] = (),
        memory: dict | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The turn and the state of each token that these windows own.

        Args:
            windows: As from `passes`.
            past_only: Whether a turn attends to itself and to earlier turns alone.
            layers: Those to average; by default the last.
            memory: For one past-only window: a dict that is kept between calls. If the window
                continues the last one, only its new tokens are read and returned.
        """
        device, seen = self.transformer.device, 0
        if memory is not None:
            before = memory.pop("tokens", None)  # absent if a call was cut short
            if before and windows[0].tokens[:-1][: len(before)] == before:
                seen = len(before) + 1
            else:
                memory.clear()
        tokens: list[int] = []
        positions: list[int] = []
        owners: list[int] = []
        masks = []
        for window in windows:
            tokens += [self.opening, *window.tokens]
            positions += range(self.first_position, self.first_position + len(window.tokens) + 1)
            after = len(window.tokens) - window.own.stop
            owners += [-1] * (window.own.start + 1) + window.turns[window.own] + [-1] * after
            turn = torch.tensor([window.turns[0], *window.turns], device=device)
            masks.append(torch.where((turn > turn[seen:, None]) & past_only, -torch.inf, 0.0))
        out = self.transformer(
            input_ids=torch.tensor([tokens[seen:]], device=device),
            position_ids=torch.tensor([positions[seen:]], device=device),
            window_masks=masks,
            memory=memory,
            output_hidden_states=bool(layers),
        )
        if memory is not None:
            memory["tokens"] = windows[0].tokens
        states: Any = sum(out.hidden_states[i] for i in layers) / len(layers) if layers else out[0]
        owned = [index for index, owner in enumerate(owners[seen:]) if owner >= 0]
        return torch.tensor(owners[seen:], device=device)[owned], states[0, owned].float()
