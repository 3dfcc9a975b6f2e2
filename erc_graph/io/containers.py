"""What a media file really holds. Its header may state no length, an estimate, or a promise."""

import math
from array import array
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .truncation import is_cut_off

#: How far a time may be off because of a codec's delay or the length of a frame.
SLACK_SECONDS = 0.25

# Containers only: playlists and concat scripts would have FFmpeg open other files and hosts.
_FORMATS = (
    "mov,matroska,avi,asf,flv,mpeg,mpegts,ogg,wav,w64,flac,mp3,aac,aiff,au,caf,amr,nistsphere"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
_RESTART_SECONDS = 1.0


class Survey(NamedTuple):
    """What a pass over a file's packets found.

    Attributes:
        ends: Where the `"audio"` and the `"video"` end, in seconds, if the file has them.
        cut_off: Whether the file should go on past those ends.
        restarts: Whether its clock starts again midway, as where recordings were joined.
        irregular: Whether a header's length, a seek or a steady frame rate could mislead.
    """

    ends: dict[str, float]
    cut_off: bool
    restarts: bool
    irregular: bool


class Timeline:
    """Gives one track's packets their times, as a player shows them."""

    def __init__(self, stream: Any) -> None:
        self.origin = (stream.container.start_time or 0) / 1e6
        self.tick = float(stream.time_base)
        self.stop = 0.0
        self.shift = 0
        self._last_dts = -math.inf

    def seconds(self, timestamp: int) -> float:
        return timestamp * self.tick - self.origin

    def timestamp(self, seconds: float) -> int:
        return int((seconds + self.origin) / self.tick)

    def place(self, packet: Any) -> float:
        """The packet's start. One from after a restart of the clock is moved behind the rest."""
        if packet.dts is not None:
            if (self._last_dts - packet.dts) * self.tick > _RESTART_SECONDS:
                self.shift = self.timestamp(self.stop) - packet.dts
            self._last_dts = packet.dts
        if self.shift and packet.pts is not None:
            packet.pts += self.shift
        start = self.stop if packet.pts is None else self.seconds(packet.pts)
        self.stop = start + (packet.duration or 0) * self.tick
        return start


def open_media(path: Path) -> Any:
    import av

    return av.open(path.absolute(), container_options=_OPTIONS)


def best_tracks(container: Any) -> dict[str, Any]:
    """The `"audio"` and `"video"` streams that a player would choose. Cover art is no video."""
    streams = {kind: container.streams.best(kind) for kind in ("audio", "video")}
    return {
        kind: stream
        for kind, stream in streams.items()
        if stream is not None
        and stream.codec_context is not None
        and not stream.disposition & stream.disposition.attached_pic
    }


def packets(container: Any, *streams: Any) -> Iterator[Any]:
    # An empty packet ends the stream for a decoder, but in Theora it repeats a frame.
    return (packet for packet in container.demux(*streams) if packet.size)


def survey(path: Path) -> Survey:
    """Read through a file without decoding it, once for all the turns that share it."""
    return _survey(path, file_stamp(path))


def try_survey(path: Path) -> Survey | None:
    with suppress(ImportError):  # text needs no PyAV, whatever lies beside it
        import av

        with suppress(av.FFmpegError, OSError):
            return survey(path)
    return None


def media_length(path: Path) -> float:
    """The seconds that a whole file plays for, or NaN if that cannot be known."""
    found = try_survey(path)
    return math.nan if not found or found.cut_off else max(found.ends.values(), default=math.nan)


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=256)
def _survey(path: Path, stamp: tuple[int, ...]) -> Survey:
    import av

    with open_media(path) as container:
        tracks = best_tracks(container)
        timelines = {kind: Timeline(stream) for kind, stream in tracks.items()}
        ends, shown = dict.fromkeys(tracks, 0.0), array("d")
        last, broken = None, False
        try:
            for last in packets(container, *tracks.values()) if tracks else ():
                start = timelines[kind := last.stream.type].place(last)
                if not last.is_discard:  # as an edit list hides it
                    ends[kind] = max(ends[kind], timelines[kind].stop)
                    if kind == "video":
                        shown.append(start)
        except av.FFmpegError:
            broken = True
        cut_off = last is None or is_cut_off(path, container, last, max(ends.values())) or broken
        gaps = np.diff(np.sort(shown))
        irregular = cut_off or (len(gaps) > 0 and gaps.max() > 1.5 * np.median(gaps))
        irregular |= container.format.name.startswith("mpeg")
        codecs = [stream.codec_context.name for stream in tracks.values()]
        irregular |= any(codec.startswith(("adpcm", "theora")) for codec in codecs)
        if len(gaps) and not cut_off:
            # At a variable rate, the last frame may stay for as long as any other did.
            held = max(shown) + float(gaps.max())
            ends["video"] = max(ends["video"], min(held, max(ends.values())))
        for kind, stream in tracks.items():
            stated = _stated_end(stream, timelines[kind])
            if abs(stated - ends[kind]) <= SLACK_SECONDS:
                ends[kind] = stated  # which leaves out the encoder's padding
            else:
                irregular = True
    restarts = any(timeline.shift for timeline in timelines.values())
    return Survey(ends, cut_off, restarts, bool(irregular or restarts))


def _stated_end(stream: Any, timeline: Timeline) -> float:
    if stream.duration:
        return timeline.seconds((stream.start_time or 0) + stream.duration)
    return (stream.container.duration or math.inf) / 1e6
