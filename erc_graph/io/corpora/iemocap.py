"""IEMOCAP (Busso et al., 2008) from its licensed release folder. Session 5 is the test split."""

import logging
import re
from pathlib import Path

import pandas as pd

from ...errors import InputError
from ..reader import Reader, Request
from ..source import Source, located

logger = logging.getLogger(__name__)

CLASSES = ("happy", "sad", "neutral", "angry", "excited", "frustrated")
_CODES = dict(zip(("hap", "sad", "neu", "ang", "exc", "fru"), CLASSES, strict=True))
_RATING = re.compile(r"\[([\d.]+) - ([\d.]+)\]\s+(Ses\S+_([FM])\d+)\s+(\w+)(?:\s+\[(.*)\])?")
_DIMENSIONS = ["valence", "arousal", "dominance"]
_TRANSCRIPT = re.compile(r"^(Ses\S+) +\[.*?\]:(.*)", re.MULTILINE)


def rating_files(folder: Path) -> list[Path]:
    pattern = "Session*/dialog/EmoEvaluation/Ses*.txt"
    return sorted(folder.glob(pattern)) or sorted(folder.glob(f"IEMOCAP*/{pattern}"))


def read_iemocap(folder: Path) -> Source:
    """Turns of another emotion, or on which the annotators disagree, stay as unlabelled context."""
    table = pd.concat(map(_dialogue, rating_files(folder)))
    # Clips are cut already, and the video shows both actors, so times and video are not used.
    return Source(table, "iemocap", CLASSES, implied={"audio": table.pop("clip")})


def _dialogue(ratings: Path) -> pd.DataFrame:
    session = ratings.absolute().parents[2]
    transcript = session / "dialog" / "transcriptions" / ratings.name
    if not transcript.is_file():
        raise InputError(f"{transcript}: no such file; unpack the whole IEMOCAP release")
    texts = dict(_TRANSCRIPT.findall(transcript.read_text("utf-8", "replace")))
    lines = map(_RATING.match, ratings.read_text("utf-8", "replace").splitlines())
    rated = {row: line.groups() for row, line in enumerate(lines, 1) if line}
    if not rated:
        raise InputError(f"{ratings}: no rated turns; unpack the IEMOCAP release again")
    turns = []
    for start, end, key, speaker, code, rating in rated.values():
        clip = session / "sentences" / "wav" / ratings.stem / f"{key}.wav"
        if key not in texts:
            logger.warning("%s: no transcript for %s", transcript, key)
        turns.append(
            {
                "dialogue": ratings.stem,
                "id": key,
                "speaker": speaker,
                "text": texts.get(key, "").strip(),
                "label": _CODES.get(code, ""),
                "code": code,
                "split": "test" if ratings.name.startswith("Ses05") else "train",
                "start_time": float(start),
                "end_time": float(end),
                "clip": str(clip) if clip.is_file() else "",
                "session": session.name,
            }
            | dict(zip(_DIMENSIONS, (rating or ",,").split(","), strict=False))
        )
    return located(pd.DataFrame(turns), ratings, list(rated)).sort_values(
        "start_time", kind="stable"
    )


def keep_four_classes(source: Source) -> None:
    """Excited joins happy, and frustrated turns become unlabelled context."""
    source.table["label"] = source.table["label"].replace({"excited": "happy", "frustrated": ""})
    source.classes = CLASSES[:4]


class IEMOCAPReader(Reader):
    corpus = "iemocap"

    def read_folder(self, folder: Path) -> Source | None:
        return read_iemocap(folder) if rating_files(folder) else None

    def finish(self, source: Source, request: Request) -> None:
        if source.name == self.corpus and request.options["task"] != "regression":
            source.table = source.table.drop(columns=_DIMENSIONS, errors="ignore")
        four = len(request.options["label_names"] or ()) == 4
        count = request.options["iemocap_classes"] or (4 if four else 6)
        if count not in (4, 6):
            raise InputError(f"iemocap_classes is {count!r}; choose 4 or 6")
        if count == 4 and source.name == self.corpus:
            keep_four_classes(source)
