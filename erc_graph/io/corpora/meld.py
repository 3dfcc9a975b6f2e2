"""MELD (Poria et al., 2019): its tables, with the clips and keyed features that lie beside them."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from ...errors import InputError
from ..cells import map_distinct, to_id
from ..columns import column_key
from ..containers import media_length
from ..keyed import clip_key, gather
from ..keyed_table import read_keyed_table
from ..labels import split_of_file
from ..media import expected_lengths
from ..reader import Reader, Request
from ..source import Source, listing

logger = logging.getLogger(__name__)

CLASSES = ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger")
_CLIP_FOLDERS = {
    "train": "train_splits",
    "val": "dev_splits_complete",
    "test": "output_repeated_splits_test",
}
_TIMES = ("starttime", "endtime")
# The test folder holds a second cut of some turns, and either may be the right one.
_CLIP_NAME = re.compile(r"(?:final_videos_test)?(dia\d+_utt\d+)\.mp4")


def has_meld_layout(table: pd.DataFrame) -> bool:
    keys = [*map(column_key, table.columns)]
    return all(keys.count(key) == 1 for key in ("utterance", "dialogueid", "utteranceid"))


def read_meld(table: pd.DataFrame, path: Path, alone: bool) -> Source:
    """One table in MELD's layout. Clip names restart in each split, so joins are made per file.

    Clips beside the table count only if it is `alone`, the one table that they can belong to.
    """
    names = {column_key(name): name for name in table.columns}
    source = Source(table)
    if {"srno", "season", "episode"} <= names.keys():
        source.name, source.classes = "meld", CLASSES
    dialogue, turn = (map_distinct(table[names[n]], to_id) for n in ("dialogueid", "utteranceid"))
    keys = "dia" + dialogue + "_utt" + turn

    folders = [path.parent] if alone else []
    if split := split_of_file(path):
        for modality in ("audio", "visual"):
            _join_features(source, keys, path.parent / modality, split)
        name = _CLIP_FOLDERS[split]
        folders = [*path.parent.glob(name), *path.parent.glob(f"*/{name}"), *folders]
    _join_clips(source, keys, folders, [table[names[n]] for n in _TIMES if n in names])
    return source


def _join_features(source: Source, keys: pd.Series, folder: Path, split: str) -> None:
    tables = (file for file in folder.glob("[!.]*") if file.suffix in (".csv", ".tsv", ".txt"))
    files = sorted(file for file in tables if split_of_file(file) == split)
    if len(files) > 1:
        raise InputError(f"{folder}: {listing(f.name for f in files)} are all {split}; keep one")
    for file in files:
        theirs, matrix, source.vector_names[folder.name] = read_keyed_table(file)
        vectors = gather(map_distinct(theirs.iloc[:, 0], clip_key), matrix, keys)
        if folder.name == "visual" and (faceless := (vectors == 0).all(axis=1)).any():
            logger.info(
                "%s: %d all-zero rows show no face and count as missing", file, faceless.sum()
            )
            vectors[faceless] = np.nan
        source.vectors[folder.name] = vectors
        source.files.append(file)


def _join_clips(
    source: Source, keys: pd.Series, folders: list[Path], times: list[pd.Series]
) -> None:
    for folder in folders:
        clips = defaultdict(list)
        for file in sorted(folder.absolute().iterdir()):
            if name := _CLIP_NAME.fullmatch(file.name):
                clips[name[1]].append(file)
        if clips:
            paths = keys.map({key: str(copies[0]) for key, copies in clips.items()}).fillna("")
            rows = np.flatnonzero([len(clips.get(key, ())) > 1 for key in keys])
            if len(times) == len(_TIMES):
                lengths = expected_lengths(*(cells.iloc[rows] for cells in times))
                for row, length in zip(rows, lengths, strict=True):
                    paths.iloc[row] = str(_nearest(clips[keys.iat[row]], length))
            source.implied |= {"audio": paths, "video": paths}
            if (paths == "").any():
                logger.warning("%s: no clip for %s", folder, listing(keys[paths == ""]))
            if spare := sorted(clips.keys() - set(keys)):
                logger.warning("%s: no row for the clips %s", folder, listing(spare))
            return


def _nearest(copies: list[Path], seconds: float) -> Path:
    """The copy whose length is nearest to `seconds`; the first if nothing tells them apart."""
    errors = np.abs([media_length(copy) - seconds for copy in copies])
    return copies[np.nan_to_num(errors, nan=np.inf).argmin()]


class MELDReader(Reader):
    patterns = ("*/*_sent_emo.csv",)
    corpus = "meld"
    url = (
        "https://raw.githubusercontent.com/declare-lab"
        "/MELD/e8cedf27b5d2877e198332c957127e16eb214afe/data/MELD"
    )
    checksums: ClassVar = {
        "train_sent_emo.csv": "d2fa2d6529cf03cac2989efec05c9b27d8fd2f4c8fc5974c7ae88aa537fa02db",
        "dev_sent_emo.csv": "2e89c6f8aa182d6f62f8c6331aece905ac7273ca4999660bfb5213e1d0370c1c",
        "test_sent_emo.csv": "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888",
    }

    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        return read_meld(table, path, request.alone) if has_meld_layout(table) else None
