"""Which other column could be the dialogue or the speaker, so that a refusal can name it."""

import logging
import re
import shlex

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import to_text
from .columns import column_key
from .source import listing

logger = logging.getLogger(__name__)

_MEASURES = re.compile(
    r"confidence|score|prob|sentiment|prediction|duration|length|count$|attachment|reaction"
    r"|^(seek|temperature|lang|language|subtype|act|intent|valence|arousal|dominance)$"
)
_HINTS = {
    "dialogue": re.compile(r"conv|dia|chat|scene|session|ticket|thread|call|case|room|meeting|id$"),
    "speaker": re.compile(r"who|name|user|agent|person|actor|party|side|voice|direction|inbound"),
}
_NUMBER_OR_TIME = re.compile(r"-?\d*[.,]\d*[1-9]\d*|.*\d:\d\d.*")


def check_dialogue(others: pd.DataFrame, turn: pd.Series | None, where: str) -> None:
    """One dialogue is assumed only if no other column could say otherwise."""
    found = {name: codes for name, codes in _groupings(others).items() if _could_divide(name)}
    # A dialogue's rows mostly lie together.
    changes = {name: np.count_nonzero(np.diff(c)) / c.max() for name, c in found.items()}
    names = sorted(found, key=lambda name: (not _hints("dialogue", name), changes[name]))
    key = _constant_between_restarts(found, turn) if turn is not None else []
    if names:
        _ask("dialogue", names, ",".join(key or names[:1]), where)
    logger.info("%s: no dialogue column, so all rows are one dialogue", where)


def check_speaker(others: pd.DataFrame, dialogue: pd.Series, where: str) -> None:
    """Likewise one speaker. A dialogue's topic and a count of its turns are not asked about."""
    ids = pd.factorize(dialogue)[0]
    rows, lengths, changes = np.argsort(ids, kind="stable"), np.bincount(ids), {}
    for name, codes in _groupings(others).items():
        voices = pd.Series(codes).groupby(ids).nunique().to_numpy()
        counts_turns = lengths.max() > 2 and (voices == lengths).all()
        if _hints("speaker", name) or (voices.max() > 1 and not counts_turns):
            changes[name] = np.count_nonzero(np.diff(codes[rows]))
    if names := sorted(changes, key=lambda name: (not _hints("speaker", name), -changes[name])):
        _ask("speaker", names, names[0], where)


def tells_speakers_apart(cells: pd.Series, dialogue: pd.Series) -> bool:
    """Not so a `user_id` that is the customer's on both sides' rows."""
    return bool(cells.groupby(dialogue.to_numpy()).nunique().max() > 1)


def holds_names(cells: pd.Series) -> bool:
    """Not so a `from` that is a time."""
    return not any(_NUMBER_OR_TIME.fullmatch(to_text(cell)) for cell in cells.iloc[:100])


def for_repeated_turns(others: pd.DataFrame, dialogue: list[str], turn: pd.Series) -> str:
    """How to tell apart dialogues that share an id."""
    if key := _constant_between_restarts(_groupings(others), turn):
        return f"name them by {_flag('dialogue', ','.join([*dialogue, *key]))}"
    return "add a column that tells them apart, and name both as in --column dialogue=A,B"


def _ask(role: str, names: list[str], best: str, where: str) -> None:
    raise InputError(
        f"{where}: no {role} column; if it is one of {listing(names)}, name it in `columns`, "
        f"as in {_flag(role, best)}, or give {_flag(role, '')} for a single {role}"
    )


def _flag(role: str, name: str) -> str:
    return f"--column {role}={shlex.quote(name)}"


def _hints(role: str, name: str) -> bool:
    return bool(_HINTS[role].search(column_key(name)))


def _could_divide(name: str) -> bool:
    return _hints("dialogue", name) or not (column_key(name) == "type" or _hints("speaker", name))


def _groupings(others: pd.DataFrame) -> dict[str, np.ndarray]:
    """The codes of each column whose values repeat, are names or ids, and fill most rows."""
    found = {}
    for name, cells in others.items():
        first = cells.iloc[:100]
        if _MEASURES.search(column_key(name)) or not first.map(pd.api.types.is_scalar).all():
            continue
        codes, values = pd.factorize(cells.astype(str).where(cells.notna() & (cells != "")))
        filled = np.count_nonzero(codes >= 0)
        is_key = _hints("dialogue", str(name))  # which is empty below the top of a merged cell
        repeats = 1 < len(values) < len(cells) and (2 * filled > len(cells) or is_key)
        if repeats and (is_key or holds_names(first)):
            found[str(name)] = codes + 1 if filled < len(cells) else codes
    return found


def _constant_between_restarts(found: dict[str, np.ndarray], turn: pd.Series) -> list[str]:
    """The columns that change only where the turns start again."""
    number = pd.to_numeric(turn.astype(str).str.extract(r"(\d+)\D*$")[0]).to_numpy(float)
    goes_on = np.diff(number) > 0
    return [n for n, codes in found.items() if goes_on.any() and not np.diff(codes)[goes_on].any()]
