"""Cutting a dialogue's tokens into overlapping windows that fit an encoder."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class TokenWindow(NamedTuple):
    """Consecutive tokens of a dialogue, and the turn of each. Those outside `own` are context."""

    tokens: list[int]
    turns: list[int]
    own: slice

    def after(self, earlier: int) -> "TokenWindow":
        """The same window, with its turns numbered after `earlier` turns of other dialogues."""
        return self._replace(turns=[earlier + turn for turn in self.turns])


def token_windows(
    turns: Sequence[Sequence[int]], size: int, look_ahead: bool = True
) -> Iterator[TokenWindow]:
    """Windows of at most `size` tokens, in which every token is `own` exactly once.

    A window borrows up to a quarter of its size from each neighbour. Without `look_ahead` it
    borrows only from the past, and where it starts depends on no later turn.
    """
    overlap = size // 4
    piece = max(overlap, 1)
    pieces = [
        (turn, tokens[start : start + piece])
        for turn, tokens in enumerate(turns)
        for start in range(0, len(tokens), piece)
    ]
    offsets = [0]
    for _, tokens in pieces:
        offsets.append(offsets[-1] + len(tokens))

    first = start = end = 0
    while start < len(pieces):
        while offsets[start] - offsets[first] > overlap:
            first += 1
        while end < len(pieces) and offsets[end + 1] - offsets[first] <= size:
            end += 1
        stop = end
        if look_ahead and end < len(pieces):
            while stop - 1 > start and offsets[end] - offsets[stop - 1] <= overlap:
                stop -= 1
        yield TokenWindow(
            [token for _, tokens in pieces[first:end] for token in tokens],
            [turn for turn, tokens in pieces[first:end] for _ in tokens],
            slice(offsets[start] - offsets[first], offsets[stop] - offsets[first]),
        )
        start = stop
