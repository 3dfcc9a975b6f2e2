"""Turns given as dicts: in Python, JSON or JSON Lines."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from .cells import fold
from .columns import Columns, column_key, header_score, match_columns
from .labels import SPLIT_NAMES
from .reader import Reader, Request
from .source import located
from .text import parse_json_lines, read_text


def read_json_lines(path: Path, columns: Columns) -> pd.DataFrame:
    return _frame(parse_json_lines(read_text(path), path), path, columns, number_turns=False)


def read_records(data: Any, where: Path | str, columns: Columns) -> pd.DataFrame:
    """A list of turns or of dialogues, perhaps in an object; or an object of columns."""
    if isinstance(data, Mapping):
        if header_score(data, columns) and not any(map(_is_nested, data.values())):
            try:
                return located(pd.DataFrame(data, dtype=object), where)
            except ValueError:
                data = [data]
        elif all(map(_is_nested, data.values())) and not header_score(data, columns):
            data = _named_parts(data)
        else:
            data = [data]
    if isinstance(data, str) or not isinstance(data, Iterable):
        data = [data]
    return _frame(enumerate(data, 1), where, columns, number_turns=True)


def _named_parts(parts: Mapping) -> list:
    """`{"train": [...], "test": [...]}`, `{"d1": [...], "d2": [...]}` or `{"data": [...]}`."""
    if all(fold(str(name)) in SPLIT_NAMES for name in parts):
        return [{"split": name, "turns": part} for name, part in parts.items()]
    if len(parts) == 1:
        return next(iter(parts.values()))
    return [{"dialogue": name, "turns": part} for name, part in parts.items()]


def _is_nested(value: Any) -> bool:
    """Whether this is a list of turns or of dialogues, and not a vector or a list of names."""
    while isinstance(value, list | tuple) and value:
        if isinstance(value := value[0], Mapping):
            return True
    return False


def _frame(
    items: Iterable[tuple[int, Any]], where: Path | str, columns: Columns, number_turns: bool
) -> pd.DataFrame:
    spellings: dict[str, str] = {}
    names: dict[Any, str] = {}
    rows: list[int] = []
    turns, groups = [], []
    for number, item in items:
        for group, turn in _flatten(item, columns, (number,)):
            row = len(rows) + 1 if number_turns else number
            if not isinstance(turn, Mapping):
                raise InputError(
                    f"{where}, row {row}: {turn!r:.60} is not a turn; "
                    'give each as {"speaker": ..., "text": ...}'
                )
            for key in turn.keys() - names.keys():
                names[key] = spellings.setdefault(column_key(key), str(key))
            renamed = {names[key]: value for key, value in turn.items()}
            if len(renamed) < len(turn):
                raise InputError(f"{where}, row {row}: two keys differ only in case; remove one")
            turns.append(renamed)
            rows.append(row)
            groups.append("-".join(map(str, group[:-1])))
    table = pd.DataFrame(turns, dtype=object)
    if any(groups) and "dialogue" not in match_columns(table.columns, columns, str(where)):
        table.insert(0, "dialogue", groups)
    return located(table, where, rows)


def _flatten(item: Any, columns: Columns, path: tuple[int, ...]) -> Iterator[tuple[tuple, Any]]:
    """Each turn with its position in the nesting, and the plain fields of the objects around it."""
    around: dict = {}
    if isinstance(item, Mapping):
        inner = next((key for key, value in item.items() if _holds_turns(value, columns)), None)
        if inner is not None:
            around = {key: value for key, value in item.items() if key != inner}
            item = item[inner]
    if not isinstance(item, list | tuple):
        yield path, item
        return
    for number, part in enumerate(item, 1):
        for position, turn in _flatten(part, columns, (*path, number)):
            yield position, around | dict(turn) if around and isinstance(turn, Mapping) else turn


def _holds_turns(value: Any, columns: Columns) -> bool:
    """Tells a dialogue's turns from a turn's own list of words or reactions."""
    if not _is_nested(value):
        return False
    first = value[0]
    if not isinstance(first, Mapping):
        return True
    return header_score(first, columns) > 0 or any(_holds_turns(v, columns) for v in first.values())


class JsonLinesReader(Reader):
    suffixes = (".jsonl", ".ndjson")

    def read_file(self, path: Path, request: Request) -> pd.DataFrame:
        return read_json_lines(path, request.columns)
