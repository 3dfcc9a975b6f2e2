"""A dialogue as overlapping windows of tokens, `<s>line</s>line</s>...`, that fit an encoder."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

# Text that has been through Latin-1 holds Windows's quotes as control codes.
_PLAIN_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\x91\x92\x93\x94", "''\"\"" * 2)


class TokenWindow(NamedTuple):
    """Consecutive tokens of a dialogue, and the turn of each. Those outside `own` are context."""

    tokens: list[int]
    turns: list[int]
    own: slice

    def after(self, earlier: int) -> "TokenWindow":
        """The same window, with its turns numbered after `earlier` turns of other dialogues."""
        return self._replace(turns=[earlier + turn for turn in self.turns])

    @property
    def owners(self) -> list[int]:
        """The turn of each token, the opening one included, or -1 where it is only context."""
        after = len(self.tokens) - self.own.stop
        return [-1] * (self.own.start + 1) + self.turns[self.own] + [-1] * after


class DialogueTokenizer:
    """Cuts dialogues into windows.

    Args:
        tokenizer: A `tokenizers.Tokenizer` that puts one token on each side of a text.
        size: The most tokens that the encoder reads at once.
    """

    def __init__(self, tokenizer: Any, size: int) -> None:
        self.tokenizer, self.size = tokenizer, size
        # An export may run under tokenizers 1, which transformers does not yet admit.
        self._compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else None
        if not self._compiled:
            tokenizer.no_padding()
            tokenizer.no_truncation()
        self.opening, self.separator = self._encode("", add_special_tokens=True)

    def tokenize(self, lines: Sequence[str]) -> list[list[int]]:
        """One by one, since a batch would wait for threads of its own while ours keep all cores."""
        # JSON admits half an emoji, which the tokenizer refuses.
        texts = (line.encode(errors="replace").decode().translate(_PLAIN_QUOTES) for line in lines)
        return [[*self._encode(text, add_special_tokens=False), self.separator] for text in texts]

    def _encode(self, text: str, **options: bool) -> list[int]:
        """A typed `</s>` stays text."""
        if self._compiled:
            plain = {"encode_special_tokens": True, "padding": None, "truncation": None}
            return self._compiled.encode(text, **options, **plain).ids
        self.tokenizer.encode_special_tokens = True  # which a copy forgets
        return self.tokenizer.encode(text, **options).ids

    def windows(
        self, lines: Sequence[str], lengths: Sequence[int], past_only: bool
    ) -> Iterator[TokenWindow]:
        """Those of consecutive dialogues of these `lengths`, with turns numbered across them."""
        first = 0
        for length in lengths:
            turns = self.tokenize(lines[first : first + length])
            for window in token_windows(turns, self.size - 1, not past_only):
                yield window.after(first)
            first += length

    def next_windows(self, last: TokenWindow | None, line: str) -> list[TokenWindow]:
        """The past-only windows that own a new line, given the last window before it."""
        known = groupby(zip(last.turns, last.tokens, strict=True) if last else (), itemgetter(0))
        turns = [[token for _, token in turn] for _, turn in known] + self.tokenize([line])
        windows = token_windows(turns, self.size - 1, look_ahead=False)
        return [window for window in windows if window.turns[-1] == len(turns) - 1]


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
