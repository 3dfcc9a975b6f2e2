"""Where each turn's sound and picture are."""

from functools import partial
from pathlib import Path

import pandas as pd

from .cells import map_distinct, to_seconds
from .columns import Columns, column_key
from .source import refuse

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


def media_times(
    turns: dict[str, pd.Series],
    cells: dict[str, pd.Series],
    matched: dict[str, str],
    columns: Columns,
    recording: Path | None,
) -> dict[str, pd.Series]:
    media = [turns[role][turns[role] != ""] for role in ("audio", "video") if role in turns]
    shared = any(paths.duplicated().any() for paths in media)
    if "start" not in cells or "end" not in cells:
        for paths in media:
            refuse(paths, paths.duplicated(), "{} serves several turns; add start and end columns")
        return {}
    # Beside a clip a turn, a `StartTime` counts from the start of the episode, as MELD's does.
    meant = recording or "start" in columns or column_key(matched.get("start")) == "start"
    return spans(cells["start"], cells["end"]) if shared or (media and meant) else {}
