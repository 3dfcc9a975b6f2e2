"""GoEmotions (Demszky et al., 2020): comments with several labels each, and no dialogues."""

import re
from pathlib import Path

import pandas as pd

from ...constants import PARTS
from ...errors import InputError
from ..labels import SPLIT_NAMES
from ..reader import Reader
from ..source import Source, located, refuse
from ..tables import is_filled, split_tabs
from ..text import read_text

_NAMES = ("emotions.txt", "labels.txt")
_ROW = re.compile(r"\s*[^\t]*\t\"?\d+(,\d+)*\"?\t\w+\s")


def read_goemotions(names: Path, files: list[Path]) -> Source:
    """A row is a comment, the numbers of its labels in `names`, and its id."""
    classes = {str(number): name for number, name in enumerate(read_text(names).split())}
    table = pd.concat(map(_part, files))
    numbers = [re.findall(r"[^,\s]+", cell) for cell in table["label"]]
    odd = pd.Series([not {*row} <= classes.keys() for row in numbers])
    refuse(table["label"], odd, f"{{}} is not among the numbers of the labels in {names.name}")
    table["label"] = [PARTS.join(classes[number] for number in row) for row in numbers]
    implied = {"dialogue": table["id"], "speaker": None}
    return Source(table, "goemotions", list(classes.values()), implied, files=[names])


def _part(file: Path) -> pd.DataFrame:
    rows = {n: row for n, row in enumerate(split_tabs(read_text(file), file), 1) if is_filled(row)}
    if odd := [number for number, row in rows.items() if len(row) != 3]:
        raise InputError(f"{file}, row {odd[0]}: expected a comment, its labels and its id")
    table = pd.DataFrame(list(rows.values()), columns=["text", "label", "id"])
    return located(table.assign(split=SPLIT_NAMES[file.stem]), file, list(rows))


class GoEmotionsReader(Reader):
    corpus = "goemotions"

    def read_folder(self, folder: Path) -> Source | None:
        names = [folder / name for name in _NAMES if (folder / name).is_file()]
        files = [
            f for split in ("train", "dev", "test") if (f := folder / f"{split}.tsv").is_file()
        ]
        if names and files and _ROW.match(read_text(files[0])):
            return read_goemotions(names[0], files)
        return None
