"""Where each turn's sound and picture are."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .cells import map_distinct, to_seconds, to_text
from .columns import Columns, column_key
from .containers import SLACK_SECONDS, media_length
from .source import listing, refuse

logger = logging.getLogger(__name__)

# How far a clip's length may be from its row's: room for a codec's delay and a little padding.
_LENGTH_TOLERANCE = 0.6
_FILES_MEASURED, _FILES_TRIED = 7, 100

KINDS = {
    **dict.fromkeys([".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".wma"], "audio"),
    **dict.fromkeys([".mp4", ".m4v", ".mkv", ".mov", ".avi", ".webm", ".mpg", ".wmv"], "video"),
}


def _kind(path: Path) -> str:
    return KINDS.get(path.suffix.lower(), "")


def recording_beside(subtitles: Path) -> Path | None:
    """`talk.mp4` for `talk.srt` or `talk.en.srt`, as video players pair them."""
    stems = (subtitles.stem, Path(subtitles.stem).stem)
    files = [file for file in subtitles.parent.iterdir() if file.stem in stems and _kind(file)]
    return max(sorted(files), key=lambda f: (len(f.stem), _kind(f) == "video"), default=None)


def recording_columns(recording: Path, index: pd.Index) -> dict[str, pd.Series]:
    """One recording as every row's `audio` and, unless it is a sound file, `video`."""
    paths = pd.Series(str(recording.absolute()), index=index, dtype=object)
    return {"audio": paths} if _kind(recording) == "audio" else {"audio": paths, "video": paths}


def absolute_paths(cells: pd.Series) -> pd.Series:
    """Resolve paths from the folder of the table that names them, with either kind of slash."""

    def resolve(folder: Path, cell: str) -> str:
        return cell and str(folder / Path(cell.replace("\\", "/")).expanduser())

    return cells.groupby(level=0, sort=False).transform(
        lambda paths: map_distinct(paths, partial(resolve, Path(paths.name).absolute().parent))
    )


def spans(start: pd.Series, end: pd.Series) -> dict[str, pd.Series]:
    """The `start` and `end` columns in seconds."""
    first, last = to_seconds(start), to_seconds(end)
    refuse(start, first.isna() != last.isna(), "give both a start and an end time, or neither")
    refuse(end, last < first, "the end time {} is before the start; correct one of them")
    return {"start": first, "end": last}


def contradicts(length: float, expected: float) -> bool:
    """Whether a clip of `length` seconds cannot be its row's. NaN proves nothing."""
    return abs(length - expected) > _LENGTH_TOLERANCE


def expected_lengths(start: pd.Series, end: pd.Series) -> pd.Series:
    """The seconds that each row lasts, or NaN where its times do not say."""
    lengths = to_seconds(end) - to_seconds(start)
    return lengths.where(lengths > 0)


def media_times(
    turns: dict[str, pd.Series],
    cells: dict[str, pd.Series],
    matched: dict[str, str],
    columns: Columns,
    recording: Path | None,
) -> dict[str, pd.Series]:
    """The columns that say what part of its files each turn is.

    Times cut recordings, as `start` and `end`. Beside clips that are cut already they count from
    the start of an episode, and give only the `audio_seconds` or `video_seconds` to expect.
    """
    media = {role: turns[role] for role in ("audio", "video") if role in turns}
    media = {role: paths for role, paths in media.items() if (paths != "").any()}
    if not media:
        return {}
    start, end = cells.get("start"), cells.get("end")
    if start is None or end is None or not (timed := _filled(start) | _filled(end)).any():
        for paths in media.values():
            again = paths.duplicated() & (paths != "")
            refuse(paths, again, "{} serves several turns; give each a start and an end time")
        return {}

    # If no file can be measured, only our own name for the column says that it cuts.
    meant = "start" in columns or column_key(matched.get("start")) == "start"
    found: dict[str, pd.Series] = {}
    unplaced = np.zeros(len(start), bool)
    for role, paths in media.items():
        if not (recording or _holds_several_turns(paths, start, timed)):
            first, last, length = _measure_some(paths, start, end)
            # A clip is nearer in length to its turn than to the time at which the turn ends.
            if _most(length < last - first / 2):
                in_milliseconds = _most(abs((last - first) / 1000 - length) < length / 10)
                unit = 0.001 if in_milliseconds else 1
                found[f"{role}_seconds"] = unit * expected_lengths(start, end)
                continue
            if not (len(length) or meant):
                continue
        lost = ~timed & paths.duplicated(keep=False).to_numpy() & (paths != "").to_numpy()
        found |= {**spans(start, end), role: paths.mask(lost, "")}
        unplaced |= lost
    for file, blank in start[unplaced].groupby(level=0):
        rows = listing(f"row {row}" for _, row in blank.index)
        logger.warning("%s: no start and end, and so no part of the recording, in %s", file, rows)
    return found


def _filled(cells: pd.Series) -> np.ndarray:
    return map_distinct(cells, lambda cell: to_text(cell) != "", bool).to_numpy()


def _holds_several_turns(paths: pd.Series, start: pd.Series, timed: np.ndarray) -> bool:
    """A row that is merely repeated does not make its clip a recording."""
    repeated = pd.DataFrame({"path": paths.to_numpy(), "start": start.to_numpy()}).duplicated()
    return bool(paths[(paths != "").to_numpy() & ~(repeated.to_numpy() & timed)].duplicated().any())


def _measure_some(paths: pd.Series, start: pd.Series, end: pd.Series) -> np.ndarray:
    """The starts, ends and files' lengths of a few rows that can tell a clip from a recording."""
    rows = np.flatnonzero(paths != "")
    measured = []
    for row in np.random.default_rng(0).permutation(rows)[:_FILES_TRIED]:
        with suppress(InputError):  # a date, as chats have, is no place in a file
            first, last = (to_seconds(cells.iloc[[row]]).iat[0] for cells in (start, end))
            length = media_length(Path(paths.iat[row])) if last > first else np.nan
            # A turn that fills its file from 0 reads the same either way.
            if length > (0 if first else last + SLACK_SECONDS):
                measured.append((first, last, length))
        if len(measured) == _FILES_MEASURED:
            break
    return np.reshape(measured, (-1, 3)).T


def _most(votes: np.ndarray) -> bool:
    return len(votes) > 0 and bool(votes.mean() >= 0.5)
