"""Turns given as dicts: in Python, JSON or JSON Lines."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from .columns import Columns, column_key, header_score, is_usual, role_of
from .limits import check_nesting, check_padding
from .nesting import Finder, Turns
from .reader import Reader, Request
from .source import located
from .text import parse_json_lines, read_text

# Where an object stands for a speaker or a text, the first of these keys holds it.
_PARTS = {
    "speaker": ("name", "displayName", "display_name", "username", "role", "user", "id"),
    "text": ("text", "content", "body", "parts", "value"),
}


def read_records(
    data: Any, where: Path | str, columns: Columns, lines: Sequence[int] = ()
) -> pd.DataFrame:
    """Turns in any nesting, or an object of columns. `lines` numbers the items of a list."""
    if isinstance(data, Mapping):
        if (table := _as_columns(data, columns)) is not None:
            return located(table, where)
    elif not isinstance(data, list | tuple):
        data = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    found = Finder(columns, where).find(data) or [Turns(_as_items(data))]

    turns: list[Mapping] = []
    for each in found:
        for turn in each.items:
            if not isinstance(turn, dict | Mapping):
                raise InputError(
                    f"{where}, row {len(turns) + 1}: {turn!r:.60} is not a turn; "
                    'give each as {"speaker": ..., "text": ...}'
                )
            turns.append(turn)
    table = _frame(turns, where)
    around = _around(found, table, columns, where)
    table = pd.concat([around, table], axis=1) if len(around.columns) else table
    _add_dialogues(table, found, columns)
    if lines and found[0].path:
        lines = [lines[each.path[0] - 1] for each in found for _ in each.items]
    return located(_with_plain_cells(table, columns, where), where, lines or None)


def _as_columns(data: Mapping, columns: Columns) -> pd.DataFrame | None:
    """A list or a mapping of cells for each column, or pandas' `split` layout."""
    with suppress(ValueError):
        if {"columns", "data"} <= data.keys() <= {"columns", "index", "data"}:
            return pd.DataFrame(**data, dtype=object)
        cells = [list(v.values()) if isinstance(v, Mapping) else v for v in data.values()]
        said = [c for k, c in zip(data, cells, strict=True) if role_of(k, columns) == "text"]
        indexes = {tuple(v) for v in data.values() if isinstance(v, Mapping)}
        flat = not any(isinstance(c, list) and c and isinstance(c[0], Mapping) for c in cells)
        is_one_turn = len(indexes) > 1 or any(isinstance(each, str) for each in said)
        if header_score(data, columns) and flat and not is_one_turn:
            return pd.DataFrame(data, dtype=object)
    return None


def _as_items(data: Any) -> Sequence:
    """With no known key anywhere, what an error should speak of."""
    while isinstance(data, Mapping) and (lists := [v for v in data.values() if type(v) is list]):
        data = max(lists, key=len)
    return data if isinstance(data, list | tuple) else [data] * bool(data)


def _frame(turns: Sequence[Mapping], where: Path | str) -> pd.DataFrame:
    """Keys that differ only in case are one column."""
    spellings: dict[str, Any] = {}
    keys = dict.fromkeys(key for turn in turns for key in turn)
    names = {key: spellings.setdefault(column_key(key) or str(key), key) for key in keys}
    check_padding(len(turns), len(spellings), sum(map(len, turns)), where)
    if len(spellings) < len(names):
        renamed = [{names[key]: value for key, value in turn.items()} for turn in turns]
        for row, (before, after) in enumerate(zip(turns, renamed, strict=True), 1):
            if len(after) < len(before):
                raise InputError(f"{where}, row {row}: two keys differ only in case; remove one")
        turns = renamed
    return pd.DataFrame([*map(dict, turns)], dtype=object).rename(columns=str)


def _around(
    found: list[Turns], table: pd.DataFrame, columns: Columns, where: Path | str
) -> pd.DataFrame:
    """The fields of the objects around each turn. What the turns say of themselves wins."""
    outer = _frame([each.around for each in found], where)
    check_padding(len(table), len(outer.columns), table.size, where)
    outer = outer.iloc[[i for i, each in enumerate(found) for _ in each.items]].set_axis(
        table.index
    )
    own = {column_key(name): name for name in table}
    speaks = any(role_of(name, columns) == "speaker" for name in table)
    for name in list(outer):
        if speaks and role_of(name, columns) == "speaker":
            del outer[name]
        elif same := own.get(column_key(name)):
            table[same] = table[same].where(table[same].notna(), outer.pop(name))
    return outer


def _add_dialogues(table: pd.DataFrame, found: list[Turns], columns: Columns) -> None:
    """Each list of turns is a dialogue, unless a key says otherwise."""
    keys = [name for name in table if role_of(name, columns) == "dialogue"]
    if "dialogue" in columns or any(map(is_usual, keys)) or (keys and len(found) == 1):
        return
    names = ["-".join(map(str, each.path)) or "1" for each in found]
    if found[0].path or found[0].around or len(found) > 1:
        ids = [name for name, each in zip(names, found, strict=True) for _ in each.items]
        table.insert(0, "dialogue", pd.Series(ids, dtype=object))


def _with_plain_cells(table: pd.DataFrame, columns: Columns, where: Path | str) -> pd.DataFrame:
    """An author's object becomes a name, and a text's formatted spans one text."""
    roles = {name: role_of(name, columns) for name in table}
    for name, role in roles.items():
        is_reached_into = any(str(path).startswith(f"{name}.") for path in columns.values())
        if role not in _PARTS or is_reached_into or not {dict, list} & {*map(type, table[name])}:
            continue
        if "speaker" not in roles.values():  # a wrapper, as in {"id": 1, "message": {...}}
            inner = _frame([c if isinstance(c, dict) else {} for c in table[name]], where)
            if "speaker" in [role_of(key, columns) for key in inner]:
                outer = table.drop(columns=[key for key in table if key == name or key in inner])
                return _with_plain_cells(pd.concat([outer, inner], axis=1), columns, where)
        table[name] = pd.Series([_plain(cell, role, where) for cell in table[name]], dtype=object)
    return table


def _plain(cell: Any, role: str, where: Path | str, depth: int = 0) -> Any:
    check_nesting(depth, where)
    if isinstance(cell, dict):
        key = next((key for key in _PARTS[role] if cell.get(key) not in (None, "")), None)
        if key is None:  # a picture among the parts of a message, or else a layout we do not know
            return "" if depth or not cell else cell
        return _plain(cell[key], role, where, depth + 1)
    if not (isinstance(cell, list) and all(isinstance(each, str | dict) for each in cell)):
        return cell
    parts = [str(_plain(each, role, where, depth + 1)) for each in cell]
    if role == "speaker":
        return " and ".join(parts)
    # Spans carry their own spaces, and bare words and whole blocks of text do not.
    are_blocks = all(isinstance(each, str) or each.get("type") in (None, "text") for each in cell)
    return " ".join(filter(None, map(str.strip, parts))) if are_blocks else "".join(parts)


def with_nested_columns(table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Add a column for each mapping that reaches into objects or lists, such as `author.name`."""
    names = {column_key(name): name for name in table}
    for path in {p for wanted in columns.values() for p in (wanted or "").split(",")}:
        head, *keys = path.split(".")
        if keys and column_key(path) not in names and column_key(head) in names:
            cells = [_reach(cell, keys) for cell in table[names[column_key(head)]]]
            if any(cell is not None for cell in cells):
                table = table.assign(**{path: pd.Series(cells, table.index, object)})
    return table


def _reach(value: Any, keys: list[str]) -> Any:
    for key in keys:
        if isinstance(value, Mapping):
            value = next((v for k, v in value.items() if column_key(k) == column_key(key)), None)
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


class JsonLinesReader(Reader):
    suffixes = (".jsonl", ".ndjson")

    def read_file(self, path: Path, request: Request) -> pd.DataFrame:
        lines = dict(parse_json_lines(read_text(path), path))
        return read_records(list(lines.values()), path, request.columns, list(lines))
