"""The sheet that `suggest` writes: a row a turn to label, each carrying its dialogue with it.

The dialogue lies in a hidden cell of each row, so it outlasts sorting, deleted rows and a change
of format, and the labelled turns are trained on in their whole context.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import to_text
from .columns import column_key, match_columns
from .corpus import Corpus
from .reader import Reader, Request
from .source import Source, located
from .writing import write_table

_PACKED = "packed_dialogue"
_WIDTHS = {"dialogue": 12, "turn": 6, "context": 70, "speaker": 14, "text": 50, "guess": 14}
_TURNS_SHOWN, _CHARACTERS_SHOWN = 4, 300
_ROOM = 15_000  # characters, of which a cell holds 32,767 halves


def sheet_to_fill(
    corpus: Corpus, names: Sequence[str], rows: np.ndarray, guesses: Sequence[str]
) -> pd.DataFrame:
    """For these rows of a corpus whose dialogues have these `names`."""
    places = np.argsort(corpus.order)[rows]
    dialogues = np.searchsorted(corpus.ptr, places, side="right") - 1
    said, table = corpus.turns[["speaker", "text"]], []
    for dialogue, place, guess in zip(dialogues, places, guesses, strict=True):
        first, stop = corpus.ptr[dialogue : dialogue + 2]
        turns, at = said.iloc[corpus.order[first:stop]].to_numpy().tolist(), int(place - first)
        shown = (
            f"{who}: {text[:_CHARACTERS_SHOWN]}".removeprefix(": ")
            for who, text in turns[max(at - _TURNS_SHOWN, 0) : at]
        )
        name = names[dialogue]
        table.append(
            [name, at + 1, "\n".join(shown), *turns[at], guess, "", _pack(name, turns, at)]
        )
    return pd.DataFrame(table, columns=[*_WIDTHS, "label", _PACKED])


def _pack(name: str, turns: list[list[str]], at: int) -> str:
    """As many turns around turn `at` as fit in a cell."""
    first, stop = 0, len(turns)
    while True:
        some = [[who[:200], text[: _ROOM // 8]] for who, text in turns[first:stop]]
        whole = {"dialogue": name, "first": first, "at": at, "turns": some}
        if len(packed := json.dumps(whole, ensure_ascii=False)) <= _ROOM or len(some) == 1:
            return packed
        first, stop = at - (at - first) * 3 // 4, at + 1 + (stop - at - 1) * 3 // 4


def write_sheet_to_fill(table: pd.DataFrame, path: Path, classes: Sequence[str]) -> None:
    def lay_out(sheet: Any) -> None:
        from openpyxl.worksheet.datavalidation import DataValidation

        for letter, width in zip("ABCDEFG", [*_WIDTHS.values(), 16], strict=True):
            sheet.column_dimensions[letter].width = width
        sheet.column_dimensions["H"].hidden, sheet.freeze_panes = True, "A2"
        # Excel's own list has no way to write a comma or a quote, and holds 255 characters.
        if len(listed := ",".join(classes)) < 255 and not {",", '"'} & {*"".join(classes)}:
            cells = f"G2:G{len(table) + 1}"
            sheet.data_validations.append(
                DataValidation("list", formula1=f'"{listed}"', allow_blank=True, sqref=cells)
            )

    write_table(table, path, "turns to label", lay_out)


class FilledSheetReader(Reader):
    def read_table(self, table: pd.DataFrame, path: Path, request: Request) -> Source | None:
        """Every turn of the sheet's dialogues. Its rows are hard ones, so none is a test."""
        packed = next((name for name in table if column_key(name) == column_key(_PACKED)), None)
        if packed is None or table.empty:
            return None
        wanted = {role: name for role, name in request.columns.items() if role == "label"}
        label = match_columns(table.columns, wanted, str(path)).get("label")
        dialogues: dict[str, dict[int, list]] = {}
        for (_, row), cells in table.iterrows():
            try:
                whole = json.loads(cells[packed])
                turns = dialogues.setdefault(str(whole["dialogue"]), {})
                for number, (speaker, text) in enumerate(whole["turns"], whole["first"]):
                    turns.setdefault(number, [speaker, text, "", row])
                if label and to_text(cells[label]):
                    turns[whole["at"]][2:] = cells[label], row
            except TypeError, ValueError, KeyError, RecursionError:
                raise InputError(
                    f"{path}, row {row}: the hidden column {_PACKED} was changed or left empty; "
                    "delete the row, or copy the labels into a new sheet from erc-graph suggest"
                ) from None
        unpacked = pd.DataFrame(
            [(name, n + 1, *turns[n]) for name, turns in dialogues.items() for n in sorted(turns)],
            columns=["dialogue", "turn", "speaker", "text", label or "label", "row"],
        )
        rows = unpacked.pop("row").to_numpy()
        return Source(located(unpacked.assign(split="train"), path, rows))
