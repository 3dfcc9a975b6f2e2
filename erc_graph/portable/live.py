"""Reading a conversation as it grows, at a cost that does not."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from .windows import DialogueTokenizer, TokenWindow


class LiveText(NamedTuple):
    """What an encoder keeps of a conversation. It is never changed, so a turn can be taken back.

    Attributes:
        tokenizer: The encoder's.
        read: Takes a window, how many of its tokens were read before, and its own `past` of those.
            Gives the states of the other tokens, and the new `past`.
    """

    tokenizer: DialogueTokenizer
    read: Callable[[TokenWindow, int, Any], tuple[np.ndarray, Any]]
    window: TokenWindow | None = None
    past: Any = None

    def add(self, line: str) -> tuple[np.ndarray, Self]:
        """The mean state of the line's tokens, and the conversation with that line."""
        last, past, states = self.window, self.past, []
        for window in self.tokenizer.next_windows(last, line):
            seen = len(last.tokens) + 1 if last and window.own.start == 0 else 0
            found, past = self.read(window, seen, past if seen else None)
            states.append(found[np.array(window.owners[seen:]) == window.turns[-1]])
            last = window
        return np.concatenate(states).mean(0), self._replace(window=last, past=past)
