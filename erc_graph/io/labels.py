"""Class names and split names, however they were typed."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError
from .cells import fold, is_placeholder, map_distinct, natural_key, unify
from .source import listing, refuse

logger = logging.getLogger(__name__)

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "trn"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "development"], "val"),
    **dict.fromkeys(["test", "testing", "tst"], "test"),
}
_NO_LABEL = re.compile(r"un(label+ed|annotated|known)|nolabel|missing|skip|tbd|todo|-100|-99+")
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?")
MARKS = (",", ";", r"\|", "/", r"\+", "&", " and ")  # between labels
_AS_CLASSES = "or list the classes in `label_names`"
# Rating scales have up to 11 steps. Corpora number up to a few dozen emotions, and leave no gaps.
_STEPS, _NUMBERS_WITH_GAPS, _NUMBERS = 11, 20, 64


def without_placeholders(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Empty the cells that say that there is no label, unless `classes` holds what they say."""
    spelled, kept = {name: fold(name) for name in labels.unique()}, set(map(fold, classes))
    present = {*spelled.values(), *kept}
    none = [n for n, key in spelled.items() if n and key not in kept and is_no_label(key, present)]
    if not none:
        return labels
    empty = labels.isin(none)
    logger.info("%d turns are unlabelled, being marked %s", empty.sum(), listing(none))
    return labels.mask(empty, "")


def is_no_label(name: str, present: Collection[str]) -> bool:
    """Some marks are a class of their own in the right company."""
    if name == "-":
        return "+" not in present
    if name == "none":  # which otherwise stands for no emotion
        return any(other.startswith(("neu", "noemotion")) for other in present)
    if name == "-1":  # which is also the low end of a scale
        return "-2" not in present and ("2" in present or not {"0", "1", "+1"} & {*present})
    return is_placeholder(name) or bool(_NO_LABEL.fullmatch(name))


def find_classes(labels: pd.Series, known: Sequence[str]) -> list[str]:
    """A corpus's own classes if they cover the labels, or else the labels, sorted."""
    found = set(unify(labels).unique()) - {""}
    if found and set(map(fold, found)) <= set(map(fold, known)):
        return list(known)
    _refuse_several(labels, found)
    _refuse_scores(labels, found)
    return sorted(found, key=lambda name: (natural_key(name), name))


def parts_of(cell: str, marks: str) -> list[str]:
    """The labels between `marks`, without the brackets and quotes of a list."""
    return [*filter(None, (part.strip("[]{}()'\" ") for part in re.split(marks, cell)))]


def _refuse_several(labels: pd.Series, found: set[str]) -> None:
    """`joy, fear` is two labels if those are used apart too; `happy/excited` alone is one."""

    def parts(name: str, marks: str = "|".join(MARKS)) -> set[str]:
        return set(map(fold, parts_of(name, marks)))

    whole = set(map(fold, found))
    uses = Counter(part for name in found for part in parts(name))

    def is_several(name: str) -> bool:
        if len(each := parts(name)) > 1:
            return all(uses[p] > 1 for p in each) or any(p in whole and p.isalpha() for p in each)
        return len(each := parts(name, " ")) > 1 and each <= whole

    refuse(
        labels,
        map_distinct(labels, is_several, bool),
        f"{{}} is several labels; pass --task multilabel, keep one, {_AS_CLASSES}",
    )


def _refuse_scores(labels: pd.Series, found: set[str]) -> None:
    numbers = {float(key.replace(",", ".")) for key in map(fold, found) if NUMBER.fullmatch(key)}
    if 2 * len(numbers) <= len(found):
        return
    if all(number.is_integer() for number in numbers):
        has_gaps = max(numbers) - min(numbers) > 1.5 * len(numbers)
        are_classes = len(numbers) <= (_NUMBERS_WITH_GAPS if has_gaps else _NUMBERS)
    else:
        are_classes = len(numbers) <= _STEPS and all((2 * n).is_integer() for n in numbers)
    if not are_classes:
        refuse(
            labels,
            labels != "",
            f"the label {{}} is one of {len(numbers)} numbers, which are continuous scores and not "
            f"classes; pass --task regression, group them into a few, {_AS_CLASSES}",
        )


def relabel(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Spell each label as `classes` does."""
    spelling = {fold(name): name for name in classes}
    if len(spelling) < len(classes) or "" in spelling:
        raise InputError(f"label_names: {listing(classes)} holds an empty or repeated name")
    spelled = map_distinct(labels, lambda label: spelling.get(fold(label), ""))
    refuse(
        labels,
        (spelled == "") & (labels != ""),
        f"unknown label {{}}; use one of {listing(classes, 40)}, or leave the cell empty",
    )
    return spelled


def split_of_file(path: Path) -> str:
    """The split that a name such as `dev_sent_emo.csv` states, or `""`."""
    splits = {SPLIT_NAMES[word] for word in _words(path) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else ""


def name_without_split(path: Path) -> tuple[str, ...]:
    return tuple(word for word in _words(path) if word not in SPLIT_NAMES)


def _words(path: Path) -> list[str]:
    return re.findall(r"[a-z]+|\d+", path.name.lower())
