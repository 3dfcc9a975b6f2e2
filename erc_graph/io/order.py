"""The order in which a dialogue's turns were spoken: by turn ids, then by times, then by rows."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .cells import is_placeholder, map_distinct, to_text
from .columns import Columns, column_key, role_of
from .moments import holds_clocks, holds_moments, readings
from .source import refuse

logger = logging.getLogger(__name__)

_KEEP_ROWS = "or give --column turn='' (in `columns`) to keep the rows' order"
_DOTTED = re.compile(r"(\d+)[.,](\d+)")
_LEAST_EPOCH = 1e4  # an Excel date is some 45,000


class Dialogues:
    """Each row's dialogue, and comparisons of a row with the one before it in that dialogue."""

    def __init__(self, number: np.ndarray) -> None:
        self.number, self.rows = number, np.argsort(number, kind="stable")
        self.follows = np.diff(number[self.rows]) == 0

    def count(self, rows: np.ndarray) -> np.ndarray:
        """For each row, how many of these rows are in its dialogue."""
        return np.bincount(self.number[rows], minlength=self.number.max() + 1)[self.number]

    def rises_and_falls(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps, later = np.diff(values[self.rows]) * self.follows, self.rows[1:]
        return self.count(later[steps > 0]), self.count(later[steps < 0])

    def are_sorted(self, values: np.ndarray) -> bool:
        """Whether each runs oldest first or newest first."""
        return not np.minimum(*self.rises_and_falls(values)).any()

    def each(self, values: Any) -> Any:
        return pd.Series(values).groupby(self.number)

    def order_by(self, *keys: np.ndarray) -> np.ndarray:
        return np.lexsort((*keys[::-1], self.number))


def spoken_order(
    number: np.ndarray,
    cells: Mapping[str, pd.Series],
    turns: Mapping[str, pd.Series],
    columns: Columns,
    advise: Callable[[], str],
) -> np.ndarray:
    """`Corpus.order`, from the input's `cells` and the same as text in `turns`.

    `advise` says how to tell apart dialogues that share an id.
    """
    dialogues, turn, time = Dialogues(number), turns.get("turn"), cells.get("time")
    asked = bool(columns.get("time"))
    if "turn" in columns and not columns["turn"] and not asked:
        return dialogues.rows
    if turn is not None and (holds_moments(turn) or role_of(cells["turn"].name, {}) == "time"):
        turn, time, asked = None, cells["turn"], True
    keys = []
    if turn is not None and (columns.get("turn") or not asked):
        position, counted = _positions(turn, dialogues, advise)
        if counted.all():
            return dialogues.order_by(position)
        if columns.get("turn"):
            logger.warning("The ids in %r are not numbers or times, and give no order", turn.name)
        keys.append(position)

    timestamps = _timestamps(time, cells.get("date"), dialogues, asked)
    starts = _starts(cells, turns["speaker"], dialogues)
    times = [_filled(each, dialogues) for each in (timestamps, starts) if each is not None]
    if not times:
        return dialogues.order_by(*keys)
    order = dialogues.order_by(*keys, *times, _among_equals(times, dialogues))
    if moved := np.count_nonzero(order != dialogues.rows):
        logger.info("Turns are taken in the order of their times, which moves %d rows", moved)
    return order


def _positions(
    turn: pd.Series, dialogues: Dialogues, advise: Callable[[], str]
) -> tuple[np.ndarray, np.ndarray]:
    """Numbers to sort each dialogue by, and the rows whose ids gave one.

    Ids count where they are numbers, or one stem and a number (`u1`, `u2`, `u10`). Others, such as
    hashes or IEMOCAP's `F000` and `M000`, say nothing about order.
    """
    refuse(turn, turn == "", f"the turn id is empty; fill it in, {_KEEP_ROWS}")
    codes, ids = pd.factorize(turn)
    stems, numbers = zip(*map(_stem_and_number, ids), strict=True)
    stem, rank = pd.factorize(np.array(stems, dtype=object))[0][codes], _ranks(numbers)[codes]
    if all(map(_DOTTED.fullmatch, ids)):
        pairs = [tuple(map(int, re.split("[.,]", each))) for each in ids]
        whole, dotted = _ranks([pair[0] for pair in pairs])[codes], _ranks(pairs)[codes]
        # 1.11 may be turn 11 of part 1. The rows' own order tells, or a part that never changes.
        one_part = not any(map(np.any, dialogues.rises_and_falls(whole)))
        in_order = not dialogues.rises_and_falls(dotted)[1].any()
        if in_order or (one_part and not dialogues.are_sorted(rank)):
            rank = dotted
    repeated = pd.DataFrame({"in": dialogues.number, "stem": stem, "rank": rank}).duplicated()
    if repeated.any():
        fix = f"if dialogues share an id, {advise()}, {_KEEP_ROWS}"
        refuse(turn, repeated, f"turn {{}} occurs twice in its dialogue; {fix}")
    counted = np.add(*dialogues.rises_and_falls(stem)) == 0
    return np.where(counted, rank, 0), counted


def _stem_and_number(turn: str) -> tuple[str, float]:
    if re.fullmatch(r"-?\d{1,100}([.,]0+)?", turn):
        return "", int(re.split("[.,]", turn)[0])
    if re.fullmatch(r"-?\d+[.,]\d+", turn):
        return "", float(turn.replace(",", "."))
    stem = turn.rstrip("0123456789")
    return stem.casefold(), int(turn[len(stem) :][-100:] or -1)


def _ranks(values: Any) -> np.ndarray:
    """Ids such as a chat export's can be too long for a float to tell apart."""
    rank = {value: position for position, value in enumerate(sorted(set(values)))}
    return np.array([rank[value] for value in values])


def _timestamps(
    time: pd.Series | None, date: pd.Series | None, dialogues: Dialogues, asked: bool
) -> np.ndarray | None:
    if time is not None and date is not None and holds_clocks(time):
        day, clock = (map_distinct(each, to_text) for each in (date, time))
        time = (day.str.removesuffix(" 00:00:00") + " " + clock).rename(time.name)
    if (cells := date if time is None else time) is None:
        return None
    values, *other = readings(cells)
    if (unread := np.isnan(values)).any():
        unread[unread] = ~map_distinct(cells[unread].astype(str), is_placeholder, bool)
        if unread.any() and np.isnan(values).all() and not asked:
            logger.warning("The column %r holds no readable times, and gives no order", cells.name)
            return None
        refuse(cells, unread, f"{{}} is not a time; write it as 2024-05-31 14:05, {_KEEP_ROWS}")
    if other:
        return _day_or_month_first([values, *other], cells, dialogues)
    if holds_clocks(cells):
        return _past_midnight(values, dialogues)
    could_be_lengths = column_key(cells.name) == "time" and (values < _LEAST_EPOCH).any()
    if could_be_lengths and not asked and not dialogues.are_sorted(values):
        fix = f"give --column time={cells.name} to order the turns by it, or --column time=''"
        refuse(cells, ~np.isnan(values), f"the time {{}} may be a moment or a length; {fix}")
    return values


def _day_or_month_first(
    both: list[np.ndarray], cells: pd.Series, dialogues: Dialogues
) -> np.ndarray:
    differ = np.not_equal(*(dialogues.order_by(each) for each in both))
    oldest_first = [each for each in both if not dialogues.rises_and_falls(each)[1].any()]
    if likely := oldest_first or [each for each in both if dialogues.are_sorted(each)]:
        return likely[0]
    fix = f"write dates as 2024-05-31, {_KEEP_ROWS}"
    refuse(cells.iloc[dialogues.rows], differ, f"{{}} may have the day or the month first; {fix}")
    return both[0]


def _past_midnight(clock: np.ndarray, dialogues: Dialogues) -> np.ndarray:
    """No time for dialogues whose rows run in order from 23:59 to 00:01, or from 12:59 to 1:01."""
    each = dialogues.each(clock)
    first, last, least, most = (each.transform(f) for f in ("first", "last", "min", "max"))
    late = most.between(12 * 3600, 24 * 3600) | most.between(12 * 60, 24 * 60)  # H:M:S, or H:M
    wraps = (dialogues.rises_and_falls(clock)[1] == 1) & (last < first) & late & (least < most / 4)
    return np.where(wraps, np.nan, clock)


def _starts(
    cells: Mapping[str, pd.Series], speaker: pd.Series, dialogues: Dialogues
) -> np.ndarray | None:
    """Start times, in the dialogues where they are on one clock.

    Where speakers keep talking over themselves, they count from each clip's start, or in letters.
    """
    if "start" not in cells:
        return None
    start = readings(cells["start"])[0]
    if "end" not in cells or not dialogues.rises_and_falls(start)[1].any():
        return start
    end, voice = readings(cells["end"])[0], pd.factorize(speaker)[0]
    rows = dialogues.order_by(voice, start)
    before, after = rows[:-1], rows[1:]
    inside = start[after] < (start[before] + end[before]) / 2
    overlaps = dialogues.count(after[inside & dialogues.follows & (voice[before] == voice[after])])
    return np.where(10 * overlaps > dialogues.count(rows), np.nan, start)


def _filled(times: np.ndarray, dialogues: Dialogues) -> np.ndarray:
    """A turn without a time stays beside the row above it."""
    if not np.isnan(times).any():
        return times
    return dialogues.each(dialogues.each(times).ffill()).bfill().fillna(0).to_numpy()


def _among_equals(times: list[np.ndarray], dialogues: Dialogues) -> np.ndarray:
    """Turns of one minute keep the rows' order, which in an export of newest first is backwards."""
    rises, falls = np.sum([dialogues.rises_and_falls(each) for each in times], axis=0)
    backwards = (rises == 0) & ((falls > 0) | (falls.any() and not rises.any()))
    return np.arange(len(rises)) * np.where(backwards, -1, 1)
