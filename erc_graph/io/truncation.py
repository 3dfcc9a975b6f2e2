"""Whether a media file was cut off. FFmpeg plays what is there and says nothing."""

import re
from pathlib import Path
from typing import Any

# Some writers count a header into the size that it states.
_SPARE_BYTES = 64
_SPARE_SECONDS = 0.25
# By a file's first bytes, where it states its size.
_SIZE_FIELDS = {b"RIFF": slice(4, 8), b"RF64": slice(20, 28), b"riff": slice(16, 24)}
# A writer that cannot go back to the header leaves a size near the largest that fits.
_PLACEHOLDER_SHARE = 0.499
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_OGG_HEADER, _LARGEST_OGG_PAGE = 27, 65_307
_MP3_INDEX = re.compile(
    rb"(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](....)|VBRI.{10}(....)", re.S
)
_LARGEST_MP3_FRAME = 1441
# By whether it is MPEG-1, and the index in a frame's header.
_MP3_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}


def is_cut_off(path: Path, container: Any, last: Any, seconds: float) -> bool:
    """Judge a container that has been read to its `last` packet, and played for `seconds`."""
    size = path.stat().st_size
    match container.format.name.partition(",")[0]:
        case "mov":
            finals = (s.index_entries[-1] for s in container.streams if len(s.index_entries))
            return any(entry.pos + entry.size > size for entry in finals)
        case "wav" | "w64" | "avi":
            return _riff_size(_read(path, 0, 28)) > size + _SPARE_BYTES
        case "matroska":
            return _matroska_size(_read(path, 0, 1024)) > size + _SPARE_BYTES
        case "ogg":
            return _ends_within_a_page(_read(path, size - _LARGEST_OGG_PAGE, size))
        case "mp3":
            return _mp3_is_short(path, container, last)
        case "flac" | "aiff" | "au" | "flv" | "nistsphere":  # their durations are never estimates
            return (container.duration or 0) / 1e6 > seconds + _SPARE_SECONDS
        case "caf":
            return last.is_corrupt
    return False


def _read(path: Path, start: int, stop: int) -> bytes:
    with path.open("rb") as file:
        return file.read(stop - file.seek(max(0, start)))


def _riff_size(head: bytes) -> int:
    field = head[_SIZE_FIELDS.get(head[:4], slice(0))]
    size = int.from_bytes(field, "little")
    return size if size < _PLACEHOLDER_SHARE * 256 ** len(field) else 0


def _matroska_size(head: bytes) -> int:
    before, _, field = head.partition(_MATROSKA_SEGMENT)
    if not field:
        return 0
    width = 9 - field[0].bit_length()
    unknown = 2 ** (7 * width) - 1  # as a live recording has it
    size = int.from_bytes(field[:width]) & unknown
    return 0 if size == unknown else len(before) + size


def _ends_within_a_page(tail: bytes) -> bool:
    """A missing end-of-stream flag would prove nothing, since live recorders leave it out."""
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < _OGG_HEADER:
        return True
    body = _OGG_HEADER + page[_OGG_HEADER - 1]
    return len(page) < body + sum(page[_OGG_HEADER:body])


def _mp3_is_short(path: Path, container: Any, last: Any) -> bool:
    """By the frame count of its index, or without one by the size of its last frame."""
    container.seek(0)
    first = next(container.demux(last.stream))
    if index := _MP3_INDEX.search(_read(path, first.pos - _LARGEST_MP3_FRAME, first.pos)):
        return int.from_bytes(index[1] or index[2]) > last.pts / first.duration + 3
    header = bytes(last)[:3]
    if len(header) < 3 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:  # a tag, or not layer III
        return False
    bits_a_second = 1000 * _MP3_KILOBITS[bool(header[1] & 8)][header[2] >> 4]
    return last.size < last.duration * last.time_base * bits_a_second // 8
