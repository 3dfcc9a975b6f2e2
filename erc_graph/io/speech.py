"""The JSON of speech-to-text programs: Whisper and its kin, AssemblyAI, Deepgram and AWS."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from .columns import column_key, role_of
from .reader import Reader, Request
from .source import Source, located
from .transcripts import as_recorded

Turn = dict[str, Any]

_PAUSE = 1.5
_SENTENCE_END = re.compile(r"[.?!。？！][\"”’]?\s*$")
_RESTATED = {"start_time", "end_time", "timestamp", "speaker_label", "speaker_id", "transcript"}
_OF_THE_FILE = {"dialogue", "split", "audio", "video"}
_PIECES = {"words", "chars", "tokens", "items"}


def speech_turns(data: Mapping) -> list[Turn] | None:
    """Turns with `start` and `end` in seconds, `speaker` and `text`; `None` for other JSON."""
    results = data.get("results")
    if isinstance(results, dict) and "transcripts" in results:
        return _aws(results)
    if isinstance(results, dict) and "channels" in results:
        return _deepgram(results)
    if _timed(data.get("segments")):
        return [_turn(segment, speaker=_speaker(segment)) for segment in data["segments"]]
    if _timed(data.get("transcription"), "offsets"):  # whisper.cpp
        spans = ((each, each["offsets"]) for each in data["transcription"])
        return [_turn(each, span["from"] / 1000, span["to"] / 1000) for each, span in spans]
    if _timed(data.get("chunks"), "timestamp") and "text" in data:  # the pipeline of transformers
        return [_turn(each, *each["timestamp"]) for each in data["chunks"]]
    if _timed(data.get("words")) and "text" in data:
        unit = 1000 if {"audio_url", "audio_duration"} & data.keys() else 1  # AssemblyAI
        pieces = [
            _turn(each, each["start"] / unit, each["end"] / unit)
            for each in data.get("utterances") or data["words"]
        ]
        return pieces if data.get("utterances") else _from_words(pieces)
    return None


def _timed(items: Any, key: str = "start") -> bool:
    first = items[0] if isinstance(items, list) and items else None
    return isinstance(first, dict) and key in first and bool({"text", "word"} & first.keys())


def _turn(item: dict, start: Any = None, end: Any = None, **given: Any) -> Turn:
    """The item's other fields stay, since someone may have added labels."""
    found = {
        "start": item.get("start", item.get("start_time")) if start is None else start,
        "end": item.get("end", item.get("end_time")) if end is None else end,
        "speaker": item.get("speaker", item.get("speaker_label", item.get("speaker_id"))),
        "text": item.get("text", item.get("transcript", item.get("word"))),
    } | given
    others = item.keys() - found.keys() - _RESTATED - _PIECES
    return found | {k: v for k, v in item.items() if k in others}


def _speaker(segment: dict) -> Any:
    """WhisperX may name the speaker of some words, and not of their segment."""
    voices = Counter(word["speaker"] for word in segment.get("words") or () if "speaker" in word)
    return segment.get("speaker", max(voices, key=voices.__getitem__, default=None))


def _from_words(words: Iterable[Turn]) -> list[Turn]:
    """A turn ends where the speaker changes or pauses; if none is named, with each sentence."""
    turns: list[Turn] = []
    for word in words:
        if not (text := word["text"].strip()):
            continue
        last = turns[-1] if turns else None
        if last and word["start"] is None:  # punctuation
            last["text"] += text
        elif (
            last
            and word["speaker"] in (last["speaker"], None)
            and float(word["start"]) - float(last["end"]) < _PAUSE
            and not (last["speaker"] is None and _SENTENCE_END.search(last["text"][-3:]))
        ):
            last |= {"end": word["end"], "text": f"{last['text']} {text}"}
        else:
            turns.append({key: word[key] for key in ("start", "end", "speaker")} | {"text": text})
    return turns


def _deepgram(results: dict) -> list[Turn]:
    """The channels of a call are its speakers, and each numbers its own voices from 0."""

    def speaker(item: dict, channel: int) -> Any:
        if len(results["channels"]) == 1:
            return item.get("speaker")
        return f"channel {channel}" + (f", {item['speaker']}" if item.get("speaker") else "")

    if utterances := results.get("utterances"):
        return [_turn(each, speaker=speaker(each, each.get("channel", 0))) for each in utterances]
    words = [
        _turn(word, speaker=speaker(word, number), text=word.get("punctuated_word", word["word"]))
        for number, channel in enumerate(results["channels"])
        for word in channel["alternatives"][0]["words"]
    ]
    return _by_channel(words) if len(results["channels"]) > 1 else _from_words(words)


def _by_channel(words: list[Turn]) -> list[Turn]:
    """People talk over each other, so each channel's words are joined before they are merged."""
    return sorted(_from_words(words), key=lambda turn: float(turn["start"]))


def _aws(results: dict) -> list[Turn]:
    def word(item: dict, **given: Any) -> Turn:
        return _turn(item, text=item["alternatives"][0]["content"], **given)

    channels = (results.get("channel_labels") or {}).get("channels")
    if segments := results.get("audio_segments"):
        return [_turn(s, speaker=s.get("speaker_label", s.get("channel_label"))) for s in segments]
    if channels:
        return _by_channel(
            [word(i, speaker=c["channel_label"]) for c in channels for i in c["items"]]
        )
    words = [word(item) for item in results["items"]]
    if not (segments := (results.get("speaker_labels") or {}).get("segments")):
        return _from_words(words)
    # A segment has no text of its own. It gets the words that begin in it.
    turns = sorted((_turn(each, text="") for each in segments), key=lambda t: float(t["start"]))
    starts, turn = [float(each["start"]) for each in turns], turns[0]
    for each in words:
        if each["start"] is not None:
            turn = turns[max(bisect_right(starts, float(each["start"])) - 1, 0)]
            turn["text"] += " " * bool(turn["text"])
        turn["text"] += each["text"]
    return [turn for turn in turns if turn["text"]]


class SpeechReader(Reader):
    def read_document(self, data: Any, path: Path) -> Source | None:
        try:
            turns = speech_turns(data) if isinstance(data, Mapping) else None
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path}: this speech-to-text output is incomplete ({error!r}); export it again"
            ) from None
        if turns is None:
            return None
        table = pd.DataFrame(turns, columns=None if turns else ["speaker"], dtype=object)
        table["speaker"] = table["speaker"].ffill()  # an unnamed segment continues the last
        whole = {k: v for k, v in data.items() if role_of(k, {}) in _OF_THE_FILE and k not in table}
        table = table.dropna(axis=1, how="all").assign(
            **{k: [v] * len(table) for k, v in whole.items()}
        )
        return as_recorded(located(table, path), path)

    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        """Whisper's TSV."""
        is_whispers = [*map(column_key, table)] == ["start", "end", "text"]
        return as_recorded(table, path) if is_whispers and len(table) else None
