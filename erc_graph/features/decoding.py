"""The frames of one track that fall within a clip, decoded with PyAV."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from erc_graph.features.extractor import Clip, Missing, import_extra
from erc_graph.io.containers import (
    SLACK_SECONDS,
    Timeline,
    best_tracks,
    open_media,
    packets,
    survey,
)

# How far before a clip to seek. Sound needs the frames just before, and pictures a key frame.
_LEADS = (0.5, 4.0, 16.0, 64.0, 256.0, math.inf)
_DAMAGED = "the file is truncated, damaged or not media"


class Decoded(NamedTuple):
    """A frame, and the seconds between which it plays."""

    frame: Any
    start: float
    stop: float
    pixel_aspect: float


def track_end(clip: Clip, kind: str) -> float:
    """Where the file's `"audio"` or `"video"` ends. Raises `Missing` if it lacks the clip."""
    if clip.end is not None and clip.end <= clip.start:
        raise Missing("the clip has zero length")
    with _damage_as_missing(clip):
        found = survey(clip.path)
    if kind not in found.ends:
        raise Missing(f"the file has no {kind} track")
    end = found.ends[kind]
    if found.cut_off and (clip.end is None or clip.end > end):
        raise Missing(_DAMAGED)
    if clip.start >= end:
        raise Missing("the clip starts after the recording ends")
    return end


def decoded(clip: Clip, kind: str, times: Sequence[float] = ()) -> Iterator[Decoded]:
    """Yield each frame that overlaps the clip, or at least the pictures shown at `times`."""
    end = track_end(clip, kind)
    with _damage_as_missing(clip), _opened_before(clip, kind) as (stream, timeline, encoded):
        if times and not survey(clip.path).irregular:
            encoded = _skipping_between(times, stream, timeline, encoded)
        frames = _timed(_decode(stream, encoded, clip.start), stream, timeline)
        for item in _each_until_the_next(frames, end) if kind == "video" else frames:
            if clip.end is not None and item.start >= clip.end:
                return
            if item.stop > clip.start:
                yield item


@contextmanager
def _damage_as_missing(clip: Clip) -> Iterator[None]:
    av = import_extra("av", "media")
    try:
        yield
    except av.FFmpegError as error:
        clip.path.open("rb").close()  # a drive that went away must not be stored as damage
        raise Missing(_DAMAGED) from error


@contextmanager
def _opened_before(clip: Clip, kind: str) -> Iterator[tuple[Any, Timeline, Iterator[Any]]]:
    """The track, and its packets with their starts, from one that can be decoded on its own.

    Without an index a seek lands anywhere, so it is checked, and tried again from further back.
    """
    for lead in _LEADS:
        with open_media(clip.path) as container:
            stream = best_tracks(container)[kind]
            timeline, target, codec = Timeline(stream), clip.start - lead, stream.codec_context.name
            encoded: Iterator[Any] = ((p, timeline.place(p)) for p in packets(container, stream))
            if container.format.name in ("wav", "w64") and not codec.startswith("pcm"):
                # A seek would go by the header's bit rate, which is often wrong for these.
                encoded = (item for item in encoded if item[1] >= target)
            elif target > 0 and not survey(clip.path).restarts:
                container.seek(timeline.timestamp(target), stream=stream)
                early = itertools.takewhile(lambda i: i[1] < clip.start - SLACK_SECONDS, encoded)
                key = next((i for i in early if i[0].is_keyframe and i[0].pts is not None), None)
                if key is None:
                    continue
                encoded = itertools.chain([key], encoded)
            yield stream, timeline, encoded
            return


def _skipping_between(
    times: Sequence[float], stream: Any, timeline: Timeline, encoded: Iterator[Any]
) -> Iterator[Any]:
    """Has the decoder pass over pictures that are not wanted, and that no other is built on."""
    for packet, start in encoded:
        # At a steady rate, no picture stays for twice its duration.
        reach = 2 * packet.duration * timeline.tick if packet.duration else math.inf
        wanted = packet.pts is None or any(abs(time - start) <= reach for time in times)
        stream.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"
        yield packet, start


def _decode(stream: Any, encoded: Iterator[Any], wanted_from: float) -> Iterator[Any]:
    av = import_extra("av", "media")
    for packet, start in encoded:
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            if start >= wanted_from - SLACK_SECONDS:  # before that, a seek may have split a frame
                raise
    yield from stream.decode(None)


def _timed(frames: Iterator[Any], stream: Any, timeline: Timeline) -> Iterator[Decoded]:
    stop = 0.0
    for frame in frames:
        start = stop if frame.pts is None else timeline.seconds(frame.pts)
        if stream.type == "audio":
            stop, aspect = start + frame.samples / frame.sample_rate, 1.0
        else:
            stop = start + (frame.duration * timeline.tick or 1 / float(stream.guessed_rate or 25))
            aspect = float(stream.sample_aspect_ratio or 1)
        yield Decoded(frame, start, stop, aspect)


def _each_until_the_next(frames: Iterator[Decoded], end: float) -> Iterator[Decoded]:
    """A picture stays until another replaces it, whatever duration it states."""
    if shown := next(frames, None):
        for following in frames:
            yield shown._replace(stop=following.start)
            shown = following
        yield shown._replace(stop=max(end, shown.stop))
