"""DailyDialog (Li et al., 2017) from its archive, or a folder that it was unpacked into."""

import io
import re
import zlib
from pathlib import Path
from typing import ClassVar
from zipfile import BadZipFile, ZipFile

import pandas as pd

from ...errors import InputError
from ..labels import SPLIT_NAMES
from ..reader import Reader, Request
from ..source import Source, located

CLASSES = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
ARCHIVES = ("I17-1099.Datasets.zip", "ijcnlp_dailydialog.zip")
_PARTS = ("train", "validation", "test")
_MEMBER = re.compile(
    r"dialogues_(emotion_)?(train|validation|test)\.txt|(train|validation|test)\.zip"
)
_MAX_BYTES = 100_000_000  # the largest real member has 6 MB


def find_files(folder: Path) -> list[Path]:
    """The archive, or else what was unpacked from it."""
    if archives := [folder / name for name in ARCHIVES if (folder / name).is_file()]:
        return archives[:1]
    found = [file for depth in range(3) for file in folder.glob("*/" * depth + "dialogues_*.txt")]
    zips = [file.with_name(f"{part}.zip") for file in found for part in _PARTS]
    return sorted({f for f in found + zips if _MEMBER.fullmatch(f.name) and f.is_file()})


def read_dailydialog(files: list[Path], where: Path) -> Source:
    """Two speakers alternate. The corpus's "no emotion" is `neutral`."""
    try:
        texts = {n: t for f in files for n, t in _unpack(f.name, f.read_bytes(), 2).items()}
    except (BadZipFile, zlib.error, UnicodeDecodeError, RuntimeError) as error:
        raise InputError(f"{where}: damaged ({error}); download DailyDialog again") from None
    parts = [part for part in _PARTS if f"dialogues_{part}.txt" in texts]
    if not parts:
        raise InputError(f"{where}: not DailyDialog's archive; unpack it and give the table inside")
    table = pd.concat(_part(texts, part, where) for part in parts)
    return Source(table, "dailydialog", CLASSES, files=files)


def _unpack(name: str, content: bytes, depth: int) -> dict[str, str]:
    """The text files within, by bare name. Nothing is written to disk."""
    if not name.lower().endswith(".zip"):
        return {name: content.decode("utf-8-sig")}
    texts: dict[str, str] = {}
    with ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            name = member.filename.rpartition("/")[2]
            if _MEMBER.fullmatch(name):
                if member.file_size > _MAX_BYTES or not depth:
                    raise BadZipFile(f"{name} is too large or too deeply nested")
                texts |= _unpack(name, archive.read(member), depth - 1)
    return texts


def _part(texts: dict[str, str], part: str, where: Path) -> pd.DataFrame:
    file = where / f"dialogues_{part}.txt"
    lines = texts[file.name].rstrip().split("\n")
    emotions = texts.get(f"dialogues_emotion_{part}.txt", "").strip().splitlines()
    if len(lines) != len(emotions):
        raise InputError(f"{file}: {len(lines)} dialogues, but emotions for {len(emotions)}")
    names = {str(number): name for number, name in enumerate(CLASSES)}
    turns = []
    for row, (line, codes) in enumerate(zip(lines, map(str.split, emotions), strict=True), 1):
        said = line.strip().removesuffix("__eou__").split("__eou__")
        if len(said) != len(codes) or not set(codes) <= names.keys():
            raise InputError(f"{file}, row {row}: {len(said)} turns need as many emotions, 0 to 6")
        for i, (text, code) in enumerate(zip(said, codes, strict=True)):
            turns.append((row, "AB"[i % 2], text.strip(), names[code], SPLIT_NAMES[part]))
    table = pd.DataFrame(turns, columns=["dialogue", "speaker", "text", "label", "split"])
    return located(table, file, table["dialogue"].to_numpy())


class DailyDialogReader(Reader):
    suffixes = side_suffixes = (".zip",)
    corpus = "dailydialog"
    url = "https://aclanthology.org/attachments"
    checksums: ClassVar = {
        "I17-1099.Datasets.zip": "2de93416a95060057d8b95ef9e2ab9b17a317906f1e352414001a1887f081193",
    }

    def read_file(self, path: Path, request: Request) -> Source:
        return read_dailydialog([path], path)

    def read_folder(self, folder: Path) -> Source | None:
        return read_dailydialog(files, folder) if (files := find_files(folder)) else None
