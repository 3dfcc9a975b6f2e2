"""Where in a recording someone speaks, and on which channel, by its loudness."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from erc_graph.features.extractor import Clip
from erc_graph.features.media import SAMPLE_RATE, read_channels

_FRAMES_A_SECOND = 50
_PAUSE, _SHORTEST, _MARGIN, _LONGEST = 35, 8, 10, 1400  # in frames; Whisper hears 1500
_SILENCE, _DYNAMIC_RANGE, _APART = -70.0, 35.0, 10.0  # in decibels


class Span(NamedTuple):
    """Seconds of speech on one channel of a call, or on all channels if `channel` is `None`."""

    start: float
    end: float
    channel: int | None


def speech_spans(path: Path) -> list[Span]:
    """Only the loudness of each 20 ms is held, which is 1.4 MB an hour."""
    levels = np.concatenate([np.zeros((0, 2), np.float32), *_levels(path)])
    if not len(levels):
        return []
    loudest = levels.max(1)
    active, lead = loudest > _threshold(loudest), levels[:, 0] - levels[:, 1]
    alone = [np.count_nonzero(active & (side * lead > _APART)) for side in (1, -1)]
    # In ordinary stereo, both channels carry every voice.
    if min(alone) < _SHORTEST or 2 * sum(alone) < active.sum():
        return [Span(*span, None) for span in _spans(active, loudest)]
    # What is far quieter than the other channel is that one's echo.
    return [
        Span(*span, channel)
        for channel, own in enumerate(levels.T)
        for span in _spans((own > _threshold(own)) & (own > loudest - _APART), own)
    ]


def _levels(path: Path) -> Iterator[np.ndarray]:
    """`[frames, 2]` in decibels. A recording that has not two channels gives its mean twice."""
    size, rest = SAMPLE_RATE // _FRAMES_A_SECOND, np.zeros((0, 2), np.float32)
    for block, _ in read_channels(Clip(path)):
        pair = block if block.shape[1] == 2 else block.mean(1, keepdims=True).repeat(2, 1)
        rest = np.concatenate([rest, pair])
        if len(rest) >= SAMPLE_RATE:
            whole, rest = np.split(rest, [len(rest) // size * size])
            yield _decibels(whole, size)
    yield _decibels(rest[: len(rest) // size * size], size)


def _decibels(samples: np.ndarray, size: int) -> np.ndarray:
    return 10 * np.log10(samples.reshape(-1, size, 2).var(1) + 1e-10)


def _threshold(levels: np.ndarray) -> float:
    """Between the noise and the voice, even if one of them fills nearly all the time."""
    noise, voice = np.percentile(levels, 5), np.sort(levels)[-min(_SHORTEST, len(levels))]
    speech = levels[levels >= (noise + voice) / 2]
    voice = np.percentile(speech, 90) if len(speech) else voice
    return float(max(noise + 6, voice - _DYNAMIC_RANGE, _SILENCE))


def _spans(active: np.ndarray, levels: np.ndarray) -> Iterator[tuple[float, float]]:
    frames = np.flatnonzero(active)
    for run in np.split(frames, np.flatnonzero(np.diff(frames) > _PAUSE) + 1):
        if len(run) < _SHORTEST:
            continue
        start, end = max(run[0] - _MARGIN, 0), min(run[-1] + _MARGIN, len(levels))
        while start < end:
            stop = end
            if end - start > _LONGEST:  # cut it where it is quietest
                later = levels[start + _LONGEST // 2 : min(start + _LONGEST, end - _PAUSE)]
                stop = start + _LONGEST // 2 + np.convolve(later, np.ones(9), "valid").argmin() + 4
            yield int(start) / _FRAMES_A_SECOND, int(stop) / _FRAMES_A_SECOND
            start = stop
