"""A text encoder on ONNX Runtime."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from .live import LiveText
from .windows import DialogueTokenizer, TokenWindow

_WINDOWS_AHEAD = 16  # of each thread


def open_session(model: bytes | str) -> Any:
    """A session that computes in the thread that calls it, so that callers choose how many."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports to its makers otherwise
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case it was imported earlier
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would be kept for each length
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class OnnxEncoder:
    """Reads each window on its own, so nothing is padding and no answer depends on a batch.

    Args:
        model: An encoder's graph, which holds its tokenizer too, or the path of that file.
    """

    def __init__(self, model: bytes | str) -> None:
        from tokenizers import Tokenizer

        self.session = open_session(model)
        about = self.session.get_modelmeta().custom_metadata_map
        self.tokenizer = DialogueTokenizer(
            Tokenizer.from_str(about["tokenizer"]), int(about["window"])
        )
        self._no_past = {
            each.name: np.zeros((*each.shape[:2], 0, each.shape[3]), np.float32)
            for each in self.session.get_inputs()
            if each.name.startswith("past")
        }

    def __reduce__(self) -> tuple:
        """A session cannot be copied, so a copy of its owner gets `None` and opens its own."""
        return type(None), ()

    def means(
        self, windows: Iterable[TokenWindow], turns: Sequence[int], threads: int
    ) -> np.ndarray:
        """`[turns, width]`: the mean state of each one's tokens, which these windows must own."""
        sums: dict[int, Any] = dict.fromkeys(turns, 0)
        counts = dict.fromkeys(turns, 0)
        for owned in self._in_parallel(windows, threads):
            for turn in owned.keys() & sums.keys():
                total, count = owned[turn]
                sums[turn], counts[turn] = sums[turn] + total, counts[turn] + count
        return np.stack([sums[turn] / counts[turn] for turn in turns])

    def live(self) -> LiveText:
        """The start of a conversation, for a past-only encoder."""
        return LiveText(self.tokenizer, self._read_on)

    def _in_parallel(self, windows: Iterable[TokenWindow], threads: int) -> Iterator[dict]:
        """Later windows are tokenised while the threads read earlier ones."""
        pending: deque[Future] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for window in windows:
                pending.append(pool.submit(self._sums, window))
                if len(pending) > _WINDOWS_AHEAD * threads:
                    yield pending.popleft().result()
            yield from (each.result() for each in pending)

    def _sums(self, window: TokenWindow) -> dict[int, tuple[np.ndarray, int]]:
        """The summed states of each turn's own tokens, and their number."""
        (states,) = self.session.run(["states"], self._inputs(window, 0) | self._no_past)
        turns, starts = np.unique(window.turns[window.own], return_index=True)
        parts = zip(turns.tolist(), np.split(states[1:][window.own], starts[1:]), strict=True)
        return {turn: (part.sum(0), len(part)) for turn, part in parts}

    def _read_on(self, window: TokenWindow, seen: int, past: Any) -> tuple[np.ndarray, Any]:
        states, *kept = self.session.run(None, self._inputs(window, seen) | (past or self._no_past))
        return states, dict(zip(self._no_past, kept, strict=True))

    def _inputs(self, window: TokenWindow, seen: int) -> dict[str, np.ndarray]:
        tokens = np.array([self.tokenizer.opening, *window.tokens], np.int64)
        inputs = {"tokens": tokens[seen:], "positions": np.arange(seen, len(tokens))}
        if self._no_past:
            turn = np.array([window.turns[0], *window.turns])
            inputs["mask"] = np.where(turn > turn[seen:, None], np.float32("-inf"), np.float32(0))
        return inputs
