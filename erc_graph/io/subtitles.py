"""SRT and WebVTT: one dialogue, a turn a cue."""

import html
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..errors import InputError
from .media import recording_beside, recording_columns
from .reader import Reader, Request
from .source import Source, located
from .text import read_text

logger = logging.getLogger(__name__)

_TIME = r"((?:\d+:)?\d+:\d+(?:[.,]\d+)?)"
_TIMING = re.compile(rf"{_TIME} *--> *{_TIME}(?:\s.*)?")
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>")
_MARKUP = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)\b[^>]*>|<\d[\d:.]+>|\{\\[^}]*\}", re.I)
_PREFIX = re.compile(
    r"(?:-|>>)?\s*\[?([^\W\d][\w.'’()-]*(?: [\w.'’()-]+){0,3})\]?(?::(?:\s+|$)|：)"
)


def read_subtitles(path: Path) -> Source:
    """A cue that names no speaker continues the last one; one that names two is two turns."""
    cues = list(_cues(path))
    # "Listen: no" has the form of "Ann: no", so mixed case counts only if it is the file's habit.
    prefixes = [_PREFIX.match(_plain(lines[0])) for *_, lines in cues if lines]
    mixed = [bool(prefix and not prefix[1].isupper()) for prefix in prefixes]
    any_case = any(mixed[:1]) or 2 * sum(mixed) > len(mixed)
    speaker = ""
    turns, rows = [], []
    for row, start, end, lines in cues:
        parts: list[tuple[str, list[str]]] = []
        for line in re.split(r"\n|(?=<v[ .])", "\n".join(lines)):
            text = _plain(line)
            if voice := _VOICE.match(line):
                speaker = html.unescape(voice[1]).strip()
            elif (prefix := _PREFIX.match(text)) and (
                prefix[1].isupper() or (any_case and (not parts or text[0] in "->["))
            ):
                speaker, text = prefix[1], text[prefix.end() :]
            if text and parts and parts[-1][0] == speaker:
                parts[-1][1].append(text)
            elif text:
                parts.append((speaker, [text]))
        for name, words in parts:
            turns.append((start, end, name, " ".join(words)))
            rows.append(row)
        if not parts:
            logger.info("%s, line %d: skipped a cue with no text", path, row)

    table = located(pd.DataFrame(turns, columns=["start", "end", "speaker", "text"]), path, rows)
    source = Source(table, implied={"dialogue": pd.Series(path.stem, index=table.index)})
    if recording := recording_beside(path):
        logger.info("%s: its recording is %s", path, recording.name)
        source.implied |= recording_columns(recording, table.index)
    return source


def _plain(line: str) -> str:
    return html.unescape(_MARKUP.sub("", line)).strip()


def _cues(path: Path) -> Iterator[tuple[int, str, str, list[str]]]:
    """Each cue's line number, start, end and lines of text."""
    lines = [line.strip() for line in re.split(r"\r*\n|\r", read_text(path))]
    timings = [i for i, line in enumerate(lines) if re.match(r"\d+:\d.*->", line)]
    if not timings:
        raise InputError(f"{path}: no cues; each needs a line `00:00:01,000 --> 00:00:02,500`")
    for i, following in zip(timings, [*timings[1:], len(lines) + 1], strict=True):
        if not (timing := _TIMING.fullmatch(lines[i])):
            raise InputError(
                f"{path}, line {i + 1}: write the times as 00:00:01,000 --> 00:00:02,500"
            )
        body = lines[i + 1 : following]
        if following <= len(lines):
            body = _without_id(body)
        blocks = "\n".join(body).split("\n\n")
        text = [b for b in blocks if not re.match(r"\s*(NOTE|STYLE|REGION)(\s|$)", b)]
        yield i + 1, timing[1], timing[2], "\n".join(text).strip().splitlines()


def _without_id(body: list[str]) -> list[str]:
    """Drop the next cue's id, which stands alone on the line above its times."""
    filled = [i for i, line in enumerate(body) if line]
    if not filled:
        return []
    last = filled[-1]
    adjacent, apart = last == len(body) - 1, last > 0 and not body[last - 1]
    is_id = (adjacent and apart) or (body[last].isdigit() and (adjacent or apart))
    return body[:last] if is_id else body


class SubtitleReader(Reader):
    suffixes = (".srt", ".vtt")

    def read_file(self, path: Path, request: Request) -> Source:
        return read_subtitles(path)
