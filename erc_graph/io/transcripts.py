"""Conversations as plain text: `Name: text`, meeting transcripts and WhatsApp's export."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from .media import recording_beside, recording_columns
from .reader import Reader, Request
from .source import Source, listing, located
from .speakers import Names
from .tables import has_header
from .text import mended_lines, read_text

logger = logging.getLogger(__name__)

_HALF_DAY = r"(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?"
_CLOCK = rf"(?:\d+:)?\d+:\d\d(?:[.,]\d+)?{_HALF_DAY}"
_DATE = r"\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4}\.?"
_DATED = rf"{_DATE},?\s(?:\D{{1,6}}\s?)??\d\d?[:.]\d\d(?:[:.]\d\d)?{_HALF_DAY}"
# As in `[01/30/19, 20:49] `, `[20:49, 01/30/19] ` and `30.01.19, 20:49 - `.
_CHAT_STAMP = re.compile(
    rf"\[({_DATED}|{_CLOCK}, {_DATE})\]\s*|({_DATED})(?:\s[^-–:]{{1,12}}\s[-–]|\s+[-–])?\s+"
)
# As in `[00:01:02] `, `[00:01.000 --> 00:02.000] ` and `00:01:02\t`.
_STAMP = re.compile(rf"[\[(]({_CLOCK})(?: ?-+>? ?({_CLOCK}))?[\])]:?\s*|({_CLOCK})(?:\s+-)?\s+")
# As in `Ann Lee  0:02` above the text, and `Ann (00:02): text`.
_HEADING = re.compile(
    rf"([^:\t]{{1,60}}?)(?:\s*[\[(]({_CLOCK})[\])]:?\s*|(?:\s+-)?\s+({_CLOCK}):?$)"
)
_ZOOM_CHAT = re.compile(r"^From\s+([^:]{1,80}?)(?:\s+[Tt]o\s+[^:]{1,80}?)?\s*:")
_NAME_ENDS = re.compile(r":\s")
_CREDIT = re.compile(r"Transcribed by \S+")
_INVISIBLE = dict.fromkeys([0x200E, 0x200F, *range(0x202A, 0x202F), 0xFEFF])


class Opening(NamedTuple):
    """A line that begins a turn. If it has no speaker, the last one goes on."""

    speaker: str | None
    text: str
    start: str = ""
    end: str = ""


def as_recorded(table: pd.DataFrame, path: Path) -> Source:
    """One dialogue, with the recording that lies beside its file if it has times in that."""
    source = Source(table, implied={"dialogue": pd.Series(path.stem, table.index), "speaker": None})
    if "end" in table and path.is_file() and (recording := recording_beside(path)):
        logger.info("%s: its recording is %s", path, recording.name)
        source.implied |= recording_columns(recording, table.index)
    return source


def read_transcript(text: str, path: Path) -> Source | None:
    """`None` if its lines do not name speakers or times."""
    lines = mended_lines(text)
    filled = {
        row: line for row, line in enumerate(lines, 1) if line and not _CREDIT.fullmatch(line)
    }
    openings = _chat_openings([*filled.values()]) or _openings([*filled.values()])
    turns: dict[int, tuple] = {}
    titles = said = list[str]()
    for (row, line), opening in zip(filled.items(), openings, strict=True):
        if opening:
            turns[row] = (opening.start, opening.end, opening.speaker, said := [opening.text])
        else:
            said.append(line)
    table = pd.DataFrame(turns.values(), list(turns), ["start", "end", "speaker", "text"], object)
    table["text"] = ["\n".join(filter(None, each)) for each in table["text"]]
    table["speaker"] = table["speaker"].ffill().fillna("")
    is_habit = 3 * len(turns) >= len(filled) - len(titles) or table["speaker"].duplicated().any()
    if (silent := table["text"] == "").all() or not is_habit:
        return None
    if titles:
        logger.info("%s: skipped above the first turn: %s", path, listing(titles))
    if silent.any():
        logger.info("%s: skipped %d notices and messages without text", path, silent.sum())
    table = table[~silent]
    if (table["end"] == "").any():  # the lines are in order, and their dates may be ambiguous
        table = table.drop(columns="end").rename(columns={"start": "written"})
    return as_recorded(located(table.loc[:, (table != "").any()], path, table.index), path)


def _chat_openings(lines: list[str]) -> list[Opening | None] | None:
    """In a chat's log, a message begins with its date. A notice has no name, and gets no text."""
    plain = [line.translate(_INVISIBLE).strip() for line in lines]
    stamps = [_CHAT_STAMP.match(line) for line in plain]
    parts = [
        s and _NAME_ENDS.sub(": ", line[s.end() :], 1).partition(": ")
        for line, s in zip(plain, stamps, strict=True)
    ]
    counts = Counter(part[0] for part in parts if part and part[1])
    if not counts or not any(stamps[:5]):
        return None
    openings: list[Opening | None] = []
    for line, stamp, part in zip(lines, stamps, parts, strict=True):
        if not stamp or not part:
            openings.append(None)
            continue
        name, _, text = part
        is_notice = counts[name] < 2 and not Names([]).is_name(name)
        # `<Media omitted>` on Android; an iPhone marks the like with U+200E.
        is_ours = is_notice or ": \u200e" in line or re.fullmatch(r"<[^<>]+>", text)
        openings.append(
            Opening(name.lstrip("~ \u202f"), "" if is_ours else text, stamp[1] or stamp[2])
        )
    return openings


def _openings(lines: list[str]) -> list[Opening | None]:
    """Where most turns have a time, a line without one begins a turn only under a known name."""
    stamps = [_STAMP.match(line) for line in lines]
    rest = [
        _ZOOM_CHAT.sub(r"\1:", line[stamp.end() :]) if stamp else line
        for line, stamp in zip(lines, stamps, strict=True)
    ]
    names = Names(rest)

    def opening(stamp: re.Match | None, text: str) -> Opening | None:
        if (heading := _HEADING.match(text)) and names.is_name(heading[1]) and not stamp:
            return Opening(heading[1], text[heading.end() :], heading[2] or heading[3])
        named = names.split(text)
        if stamp and (named or stamp[1]):
            speaker, said = named or (None, text)
            return Opening(speaker, said, stamp[1] or stamp[3], stamp[2] or "")
        return Opening(*named) if named else None

    found = [*map(opening, stamps, rest, strict=True)]
    timed = Counter(each.speaker for each in found if each and each.start)
    if 2 * timed.total() < sum(map(bool, found)):
        return found
    return [each if each and each.speaker in timed else None for each in found]


class TranscriptReader(Reader):
    suffixes = side_suffixes = (".txt",)

    def read_file(self, path: Path, request: Request) -> Source | None:
        text = read_text(path)
        return None if has_header(text, request.columns) else read_transcript(text, path)
