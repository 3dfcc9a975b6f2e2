"""A clip's sound and pictures, in memory that does not grow with a clip's length."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.features.decoding import decoded, track_end
from erc_graph.features.extractor import Clip, Missing, import_extra
from erc_graph.io.containers import try_survey

SAMPLE_RATE = 16_000

_SHORTEST_AUDIO = SAMPLE_RATE // 10


def read_audio(clip: Clip, seconds: float = 30.0) -> Iterator[np.ndarray]:
    """Yield a clip as 16 kHz mono float32, in pieces of at most `seconds`.

    Surround sound gives its centre channel, which carries the speech; otherwise, or where the
    centre is silent, the channels are averaged. A last piece under 0.1 s is dropped.

    Raises:
        Missing: The clip has no usable sound.
    """
    size = round(seconds * SAMPLE_RATE)
    parts: list[np.ndarray] = []
    held = total = 0
    audible = False
    for part in itertools.chain(_resampled(clip), [None]):
        if part is not None:
            parts.append(part)
            held += part.shape[1]
        while held >= (_SHORTEST_AUDIO if part is None else size):
            joined = np.concatenate(parts, axis=1)
            centre, mean = joined[:, :size]
            parts, held, total = [joined[:, size:]], held - len(mean), total + len(mean)
            audible = audible or bool(mean.any())
            yield centre if centre.std() > 0.1 * mean.std() else mean
    if not audible:
        raise Missing("the clip is silent" if total else "the clip is shorter than 0.1 s")


def read_frames(
    clip: Clip, per_second: float = 2.0, limit: int = 8, height: int = 360
) -> Iterator[np.ndarray]:
    """Yield up to `limit` evenly spaced, upright RGB frames, at most `height` on the short side.

    Raises:
        Missing: The clip has no usable picture.
    """
    end = min(track_end(clip, "video"), math.inf if clip.end is None else clip.end)
    count = min(limit, max(1, math.ceil((end - clip.start) * per_second)))
    times = [clip.start + (end - clip.start) * (i + 0.5) / count for i in range(count)]
    for shown in decoded(clip, "video", times):
        if shown.stop > times[0]:
            times = [time for time in times if time >= shown.stop]
            frame = shown.frame
            scale = min(1.0, height / min(frame.width, frame.height))
            width = frame.width * shown.pixel_aspect
            size = {"width": round(width * scale), "height": round(frame.height * scale)}
            yield _upright(frame.to_ndarray(format="rgb24", **size), frame)
            if not times:
                return
    if len(times) == count:
        raise Missing("the clip has no frames")


def _upright(image: np.ndarray, frame: Any) -> np.ndarray:
    """Apply the frame's display matrix, which may mirror as well as turn it."""
    a, b, c, d = _display_matrix(frame)
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return np.ascontiguousarray(image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def _display_matrix(frame: Any) -> list[int]:
    """The pixel at (x, y) is shown at (ax + cy, bx + dy)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return (
        [1, 0, 0, 1] if matrix is None else np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]].tolist()
    )


def is_irregular(path: Path) -> bool:
    """Whether a plain decoder, such as that of release 0.1.0, could misread a file."""
    if (found := try_survey(path)) and not found.irregular:
        with suppress(Missing):
            for first in itertools.islice(decoded(Clip(path), "video"), 1):
                a, b, c, d = _display_matrix(first.frame)
                return a * d < b * c  # a mirror
    return bool(found and found.irregular)


def _resampled(clip: Clip) -> Iterator[np.ndarray]:
    """Yield `[2, samples]` arrays of the centre channel and the mean of all channels."""
    for samples, centre in read_channels(clip):
        mean = samples.mean(axis=1)
        yield np.stack([mean if centre is None else samples[:, centre], mean])


def read_channels(clip: Clip) -> Iterator[tuple[np.ndarray, int | None]]:
    """Yield `[samples, channels]` at 16 kHz, a few at a time, and which channel is the centre."""
    av = import_extra("av", "media")
    frames = decoded(clip, "audio")
    # A broadcast may switch layout or rate midway, and a resampler takes only one.
    for _, run in itertools.groupby(frames, lambda f: (f[0].layout.name, f[0].sample_rate)):
        first, start, *_ = next(run)
        names = [channel.name for channel in first.layout.channels]
        # Six channels that state no layout are 5.1, whose third is the centre.
        centre = names.index("FC") if "FC" in names else 2 if len(names) == 6 else None
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        skip = round((clip.start - start) * SAMPLE_RATE)
        stop = None if clip.end is None else round((clip.end - start) * SAMPLE_RATE)
        position = 0
        for frame in itertools.chain([first], (item[0] for item in run), [None]):
            for resampled in resampler.resample(frame):
                samples = resampled.to_ndarray().reshape(-1, len(names))
                last = None if stop is None else max(0, stop - position)
                kept = samples[max(0, skip - position) : last]
                position += len(samples)
                yield kept, centre
