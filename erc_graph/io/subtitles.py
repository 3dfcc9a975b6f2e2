"""SRT and WebVTT: one dialogue, a turn a cue."""

import html
import logging
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import InputError
from .reader import Reader, Request
from .source import Source, located
from .speakers import Names
from .text import mended_lines, read_text
from .transcripts import as_recorded

logger = logging.getLogger(__name__)

_TIME = r"((?:\d+:)?\d+:\d+(?:[.,]\d+)?)"
_TIMING = re.compile(rf"{_TIME} *--> *{_TIME}(?:\s.*)?")
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^<>]+)>")
_MARKUP = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)\b[^<>]*>|<\d[\d:.]+>|\{\\[^{}]*\}", re.I)
_CHANGE = re.compile(r"(?:>>+|[-‐–—](?![-\d]))\s*")
_CHANGE_WITHIN = re.compile(r"(?<=[.?!…。？！])\s+(?=[-‐–—]\s?\w)")
_UNNAMED = ("Unnamed 1", "Unnamed 2")


class Cue(NamedTuple):
    row: int
    start: str
    end: str
    lines: list[str]


class Line(NamedTuple):
    """`is_change` says that a dash or `>>` began it."""

    voice: str
    is_change: bool
    text: str


def read_subtitles(text: str, path: Path) -> Source:
    """A cue that names no speaker continues the last one; one with two speakers is two turns."""
    cues = _without_repeats(list(_cues(text, path)))
    spoken = [list(_lines(cue)) for cue in cues]
    names = Names(
        [line.text for lines in spoken for line in lines], [ls[0].text for ls in spoken if ls]
    )
    speaker = ""
    turns, rows = list[list](), []
    for cue, lines in zip(cues, spoken, strict=True):
        first = len(turns)
        for number, (voice, is_change, text) in enumerate(lines):
            if voice:
                speaker = voice
            elif named := names.split(text, opens=is_change or not number):
                speaker, text = named
            elif is_change:
                speaker = _UNNAMED[bool(turns) and speaker in ("", _UNNAMED[0])]
            if text and len(turns) > first and turns[-1][2] == speaker:
                turns[-1][3] += f" {text}"
            elif text:
                turns.append([cue.start, cue.end, speaker, text])
                rows.append(cue.row)
        if len(turns) == first:
            logger.info("%s, line %d: skipped a cue with no text", path, cue.row)

    table = pd.DataFrame(turns, columns=["start", "end", "speaker", "text"])
    if table["speaker"].isin(_UNNAMED).any():
        table["speaker"] = table["speaker"].replace("", _UNNAMED[0])
    return as_recorded(located(table, path, rows), path)


def _lines(cue: Cue) -> Iterator[Line]:
    for raw in re.split(r"\n|(?=<v[ .])", "\n".join(cue.lines)):
        voice = html.unescape(found[1]).strip() if (found := _VOICE.match(raw)) else ""
        for part in map(str.strip, re.split(r"(?<=\s)(?=>>)", _plain(raw))):
            for text in _CHANGE_WITHIN.split(part) if _CHANGE.match(part) else [part]:
                change = _CHANGE.match(text)
                if text or voice:
                    yield Line(voice, bool(change), text[change.end() if change else 0 :])


def _plain(line: str) -> str:
    return html.unescape(_MARKUP.sub("", line)).strip()


def _without_repeats(cues: list[Cue]) -> list[Cue]:
    """Rolling captions show the last lines of one cue again at the top of the next."""
    shown = [[" ".join(_plain(line).split()) for line in cue.lines] for cue in cues]
    repeated = [0] + [
        max(n for n in range(min(len(before), len(now), 4) + 1) if not n or before[-n:] == now[:n])
        for before, now in pairwise(shown)
    ]
    # People repeat themselves too, but not in every other cue and above a new line.
    rolls = any(0 < count < len(lines) for count, lines in zip(repeated, shown, strict=True))
    if not rolls or 2 * sum(map(bool, repeated)) < len(cues) - 1:
        return cues
    rest = (cue._replace(lines=cue.lines[n:]) for cue, n in zip(cues, repeated, strict=True))
    return [cue for cue in rest if cue.lines]


def _cues(text: str, path: Path) -> Iterator[Cue]:
    lines = mended_lines(text)
    timings = [i for i, line in enumerate(lines) if re.match(r"\d+:\d.*->", line)]
    if not timings:
        raise InputError(f"{path}: no cues; each needs a line `00:00:01,000 --> 00:00:02,500`")
    has_comments = text.lstrip().startswith("WEBVTT") or path.suffix.lower() == ".vtt"
    for i, following in zip(timings, [*timings[1:], len(lines) + 1], strict=True):
        if not (timing := _TIMING.fullmatch(lines[i])):
            raise InputError(
                f"{path}, line {i + 1}: write the times as 00:00:01,000 --> 00:00:02,500"
            )
        body = lines[i + 1 : following]
        if following <= len(lines):
            body = _without_id(body)
        # A comment follows an empty line, so the cue's own text may begin with NOTE.
        own, *later = "\n".join([lines[i], *body]).split("\n\n")
        kept = [b for b in later if not (has_comments and re.match(r"\s*(NOTE|STYLE|REGION)\b", b))]
        yield Cue(
            i + 1, timing[1], timing[2], [*filter(None, "\n".join([own, *kept]).split("\n")[1:])]
        )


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
    suffixes, side_suffixes = (".srt", ".vtt", ".txt"), (".txt",)

    def read_file(self, path: Path, request: Request) -> Source | None:
        text = read_text(path)
        if path.suffix.lower() == ".txt" and not re.search(f"(?m)^{_TIMING.pattern}", text[:1000]):
            return None
        return read_subtitles(text, path)
