"""The field's feature pickles, as published with DialogueRNN, MMGCN, SDT, GraphSmile and M3ED.

Each is a sequence of ids, speakers, labels, perhaps sentiments, features, sentences and then the
dialogues of each split. Several layouts have one length, so fields are told apart by content.
"""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...constants import UNLABELLED
from ...errors import InputError
from ..limits import check_array
from ..reader import Reader, Request
from ..source import Source, listing, located, refuse
from ..unpickle import load_plain
from ..vectors import to_float32
from . import iemocap, m3ed, meld

logger = logging.getLogger(__name__)

# By the number of feature fields, which of them is each modality. Six have four text layers.
_FEATURES = {
    2: {"text": 0, "audio": 1},
    3: {"text": 0, "audio": 1, "visual": 2},
    6: {"text": 0, "audio": 4, "visual": 5},
}
_CLASSES = {"iemocap": iemocap.CLASSES, "meld": meld.CLASSES, "m3ed": m3ed.CLASSES}
_MELD_DEV = range(1039, 1153)  # listed under train in every MELD pickle
_MELD_TEST = range(1153, 1433)


def read_pickle(path: Path) -> Source:
    fields = load_plain(path)
    try:
        return _read_fields(fields, path)
    except InputError:
        raise
    except TypeError, ValueError, LookupError, AttributeError, StopIteration:
        raise InputError(
            f"{path}: not a known layout of feature pickle; expected a sequence of ids, speakers, "
            "labels, text, audio and visual features, sentences, and train and test dialogues"
        ) from None


def _read_fields(fields: Any, path: Path) -> Source:
    ids, speakers, labels, *rest = fields
    probe = next(key for key, values in labels.items() if len(values))
    middle = next(i for i, field in enumerate(rest) if isinstance(field[probe][0], str))
    features = [field for field in rest[:middle] if np.ndim(field[probe][0]) > 0]
    split = _splits(rest[middle + 1 :], labels, speakers[probe][0], path)
    keys = [key for key in labels if key in split and len(labels[key])]
    if left := [key for key in labels if key not in split]:
        logger.warning("%s: left out dialogues that are in no split: %s", path, listing(left))

    name = _corpus_name(keys, speakers[probe][0], split)
    if name == "meld":
        split |= {key: "val" for key in keys if key in _MELD_DEV and split[key] == "train"}

    def column(field: dict, what: str) -> list:
        for key in keys:
            if (count := len(field.get(key, ()))) != len(labels[key]):
                raise InputError(
                    f"{path}, dialogue {key!r}: {count} {what} for {len(labels[key])} labels"
                )
        return [value for key in keys for value in field[key]]

    dialogues = [key for key in keys for _ in labels[key]]
    numbers = pd.Series([np.squeeze(label).tolist() for label in column(labels, "labels")])
    if not all(isinstance(label, int | float) and not label % 1 for label in numbers):
        name = ""  # scores or several labels a turn, so not that corpus's emotions
    emotions = dict(enumerate(_CLASSES.get(name, ()))) | dict.fromkeys([-1, UNLABELLED], "")
    table = pd.DataFrame(
        {
            "dialogue": dialogues,
            "id": column(ids, "ids"),
            "speaker": [np.argmax(s) if np.ndim(s) else s for s in column(speakers, "speakers")],
            "text": column(rest[middle], "sentences"),
            "label": numbers.map(emotions) if name else numbers,
            "split": [split[key] for key in dialogues],
        }
    )
    table = located(table, path)
    if name:
        refuse(numbers.set_axis(table.index), table["label"].isna(), f"{name} has no label {{}}")
    source = Source(table, name, _CLASSES.get(name, ()), from_papers=True)
    if name == "iemocap" and numbers.max() < 4:
        source.classes = iemocap.CLASSES[:4]

    def vectors_of(modality: str, position: int) -> np.ndarray:
        rows = [np.ravel(row) for row in column(features[position], f"{modality} vectors")]
        widths = pd.Series(map(len, rows), index=table.index)
        refuse(widths, widths != len(rows[0]), f"{modality} width {{}}, not {len(rows[0])}")
        check_array(len(rows) * len(rows[0]), path)
        vectors = to_float32(np.array(rows), path)
        if name == "m3ed" and (absent := ~vectors.any(axis=1)).any():
            logger.info("%s: %d all-zero rows of %s count as missing", path, absent.sum(), modality)
            vectors[absent] = np.nan
        return vectors

    source.vectors = {m: vectors_of(m, place) for m, place in _FEATURES[len(features)].items()}
    if len(features) == 6:
        layers = source.vectors["text"], *(vectors_of("text", place) for place in (1, 2, 3))
        source.text_layers = layers if len({layer.shape for layer in layers}) == 1 else ()
    return source


def _splits(fields: list, dialogues: dict, speaker: Any, path: Path) -> dict[Any, str]:
    """The last field may be a third split, or something unused."""
    third = fields[2] if len(fields) > 2 else None
    listed = isinstance(third, list | tuple | set | np.ndarray) and len(third) > 0
    three = listed and all(np.isscalar(key) and key in dialogues for key in fields[2])
    split: dict[Any, str] = {}
    names = ("train", *(_held_out(fields[1], fields[2], speaker, path) if three else ["test"]))
    for name, keys in zip(names, fields[: len(names)], strict=True):
        for key in keys:
            if key not in dialogues:
                raise InputError(f"{path}: the {name} split lists {key!r}, which has no labels")
            if split.setdefault(key, name) != name:
                raise InputError(f"{path}: dialogue {key!r} is in both {split[key]} and {name}")
    return split


def _held_out(second: Any, third: Any, speaker: Any, path: Path) -> tuple[str, str]:
    """M3ED's pickles list val and then test, and many others test and then val."""

    def are_known_tests(keys: Any) -> bool:
        return len(keys) > 0 and all(str(k).startswith("Ses05") or k in _MELD_TEST for k in keys)

    if are_known_tests(second) != are_known_tests(third):
        test_first = are_known_tests(second)
    else:
        test_first = len(second) > len(third) and str(speaker) not in ("A", "B")
    names = ("test", "val") if test_first else ("val", "test")
    logger.warning(
        "%s does not name its splits: the second (%d dialogues) is taken for %s, and the third "
        "(%d) for %s",
        *(path, len(second), names[0], len(third), names[1]),
    )
    return names


def _corpus_name(keys: list, speaker: Any, split: dict) -> str:
    """A pickle of the user's own gets no name, and keeps its label numbers."""
    if all(str(key).startswith("Ses0") for key in keys):
        return "iemocap"
    if np.ndim(speaker):
        fits = (key in (_MELD_TEST if split[key] == "test" else range(1153)) for key in keys)
        return "meld" if all(fits) else ""
    return "m3ed" if speaker in ("A", "B") and "val" in split.values() else ""


class PickleReader(Reader):
    suffixes = (".pkl", ".pickle")

    def read_file(self, path: Path, request: Request) -> Source:
        return read_pickle(path)
