"""EmoryNLP (Zahiri and Choi, 2018), in its makers' layout. Lists of dialogues need no reader."""

import re
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from ...errors import InputError
from ..cells import joined_key, map_distinct
from ..reader import Reader, Request
from ..source import Source, located

CLASSES = ("Joyful", "Mad", "Neutral", "Peaceful", "Powerful", "Sad", "Scared")
_SCENE = ["Season", "Episode", "Scene_ID"]


def is_emorynlp(data: Any) -> bool:
    return isinstance(data, dict) and {"season_id", "episodes"} <= data.keys()


def has_its_labels(table: pd.DataFrame) -> bool:
    return "label" in table and set(map(str, table["label"])) == set(CLASSES)


def read_emorynlp(data: dict, path: Path) -> Source:
    try:
        turns = [
            {
                "dialogue": scene["scene_id"],
                "id": turn["utterance_id"],
                "speaker": " ".join(turn["speakers"]),
                "text": turn["transcript"],
                "label": turn["emotion"],
            }
            for episode in data["episodes"]
            for scene in episode["scenes"]
            for turn in scene["utterances"]
        ]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: not EmoryNLP's layout ({error!r})") from None
    return Source(located(pd.DataFrame(turns), path), "emorynlp", CLASSES)


def read_emorynlp_table(table: pd.DataFrame) -> Source:
    """The CSV files that come with MELD. Scenes restart in each episode; speakers are lists."""

    def names(cell: str) -> str:
        return (
            " ".join(name for _, name in re.findall(r"(['\"])(.*?)\1(?=[,\]])", str(cell))) or cell
        )

    table = table.assign(Speaker=map_distinct(table["Speaker"], names))
    return Source(table, "emorynlp", CLASSES, implied={"dialogue": joined_key(table[_SCENE])})


class EmoryNLPReader(Reader):
    corpus = "emorynlp"
    url = (
        "https://raw.githubusercontent.com/emorynlp"
        "/emotion-detection/28df4a28189ec23819ede94898ae16d1450c1ff1/json"
    )
    checksums: ClassVar = {
        "emotion-detection-trn.json": (
            "7dcbf302c600bc206607b55c64786fe801a3cea3c21656bfd74878b0fa506788"
        ),
        "emotion-detection-dev.json": (
            "177f0b8ae5442045ea60e6f7940e14b1a8c15c704201f01da1ba74943f99086e"
        ),
        "emotion-detection-tst.json": (
            "2da84b0bffbc9da2f3b9de8016c2d3ae5478e6ccb26d473313368373b427dedc"
        ),
    }

    def read_document(self, data: Any, path: Path) -> Source | None:
        return read_emorynlp(data, path) if is_emorynlp(data) else None

    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        if {*_SCENE, "Speaker", "Utterance"} <= {*table}:
            return read_emorynlp_table(table)
        known = path.suffix.lower() == ".json" and has_its_labels(table)
        return Source(table, self.corpus, CLASSES) if known else None
