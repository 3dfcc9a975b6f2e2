"""M3ED (Zhao et al., 2022) from its `annotation.json`."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import pandas as pd

from ...constants import SPLITS
from ...errors import InputError
from ..reader import Reader, Request
from ..source import Source, located, refuse
from ..text import read_text

logger = logging.getLogger(__name__)

CLASSES = ("happy", "neutral", "sad", "disgust", "anger", "fear", "surprise")

# TopicDiff's M3ED*: the share of the series that each split draws on, and of the utterances.
_HELD_OUT = {"test": (20 / 56, 0.2), "val": (10 / 56, 0.1)}


def is_m3ed(data: Any) -> bool:
    for _ in range(2):
        data = next(iter(data.values()), None) if isinstance(data, dict) else None
    return isinstance(data, dict) and "Dialog" in data


def read_m3ed(data: dict, path: Path) -> Source:
    try:
        turns = [
            {
                "series": series,
                "dialogue": name if name.startswith(series) else f"{series}_{name}",
                "id": key,
                "speaker": turn["Speaker"],
                "text": turn["Text"],
                "label": turn["EmoAnnotation"]["final_main_emo"],
                "StartTime": turn.get("StartTime"),
                "EndTime": turn.get("EndTime"),
            }
            for series, dialogues in data.items()
            for name, dialogue in dialogues.items()
            for key, turn in dialogue["Dialog"].items()
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not M3ED's annotation layout ({error!r})") from None
    return Source(located(pd.DataFrame(turns), path), "m3ed", CLASSES)


def split_officially(source: Source) -> None:
    """By the lists of series in `splitInfo`, beside the annotation file. A pickle has its own."""
    table = source.table
    if "split" in table:
        return
    folder = Path(table.index[0][0]).parent / "splitInfo"
    lists = {split: folder / f"movie_list_{split}.txt" for split in SPLITS}
    if not all(file.is_file() for file in lists.values()):
        logger.warning("%s: M3ED's lists of series are not here, so there is no split", folder)
        return
    splits = {name: split for split, file in lists.items() for name in read_text(file).split()}
    refuse(table["series"], ~table["series"].isin(splits), f"no list in {folder} has series {{}}")
    table["split"] = table["series"].map(splits)


def split_within_series(source: Source) -> None:
    """Hold out whole dialogues, 7:1:2 by utterances, leaving some of every series in train."""
    table = source.table
    names = table["dialogue"].astype(str)
    series = table["series"] if "series" in table else names.str.rpartition("_")[0]
    dialogues = series.groupby(names).agg(["first", "size"]).sort_index(key=_shuffle)
    dialogues["rank"] = dialogues.groupby("first").cumcount()
    spare = dialogues[dialogues["rank"] > 0].sort_values("rank", kind="stable")
    donors = pd.Series(spare["first"].unique()).sort_values(key=_shuffle).tolist()
    total = len(donors)
    splits: dict[str, str] = {}
    for split, (series_share, share) in _HELD_OUT.items():
        count = max(1, round(series_share * total))
        sizes = spare.loc[spare["first"].isin(donors[:count]), "size"]
        splits |= dict.fromkeys(sizes.index[sizes.cumsum() - sizes / 2 < share * len(table)], split)
        donors = donors[count:]
    table["split"] = names.map(lambda name: splits.get(name, "train"))


def _shuffle(names: Any) -> Any:
    """A sort key that no library version or row order changes."""
    return names.map(lambda name: hashlib.sha256(name.encode()).hexdigest())


class M3EDReader(Reader):
    corpus = "m3ed"

    def read_document(self, data: Any, path: Path) -> Source | None:
        return read_m3ed(data, path) if is_m3ed(data) else None

    def read_folder(self, folder: Path) -> Path | None:
        return file if (file := folder / "annotation.json").is_file() else None

    def finish(self, source: Source, request: Request) -> None:
        ways = {"official": split_officially, "within-series": split_within_series}
        if (way := request.options["m3ed_split"]) not in ways:
            raise InputError(f"m3ed_split is {way!r}; choose one of {', '.join(ways)}")
        if source.name == self.corpus:
            ways[way](source)
