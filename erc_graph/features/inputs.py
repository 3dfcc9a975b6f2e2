"""Each turn's raw input to an extractor, and the key that names its content."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from erc_graph.features.context import ContextEncoder, Turn
from erc_graph.features.extractor import Clip, Extractor, Missing
from erc_graph.features.lines import spoken_lines
from erc_graph.features.media import is_irregular
from erc_graph.features.pretrained import PretrainedExtractor
from erc_graph.features.store import Store, digest, file_digest
from erc_graph.io.containers import file_stamp, media_length, try_survey
from erc_graph.io.corpus import Corpus
from erc_graph.io.media import contradicts

Input = str | Turn | Clip

_EMPTY = "the text is empty"
# Added to the key wherever release 0.1.0 may have stored a wrong vector. The rest are still served.
_MARK = (2,)
_CONTRADICTED = (
    "the clip's length contradicts its row's times (correct either, or ignore the times with "
    "--column end=)"
)

# A turn with no audio file is heard through its video's sound track.
_COLUMNS = {"text": ("text",), "audio": ("audio", "video"), "visual": ("video",)}


def has_raw(corpus: Corpus, modality: str) -> bool:
    """Whether any turn has text or names a file for this modality."""
    columns = [corpus.turns[name] for name in _COLUMNS.get(modality, ()) if name in corpus.turns]
    return any(cell.strip() for column in columns for cell in column)


def keyed_inputs(
    corpus: Corpus, modality: str, extractor: Extractor, store: Store
) -> Iterable[tuple[bytes, Input] | Missing]:
    """A `(key, input)` for each turn, or why it has none. `store` keeps facts about files."""
    turns = corpus.turns
    if isinstance(extractor, ContextEncoder):
        return _keyed_turns(corpus, extractor.past_only)
    mark = _MARK if isinstance(extractor, PretrainedExtractor) and extractor.needs_care else ()
    if modality == "text":
        texts = map(str.strip, turns["text"].tolist())
        return ((digest(text, *mark), text) if text else Missing(_EMPTY) for text in texts)
    return _keyed_clips(turns, modality, store, mark)


def _keyed_clips(
    turns: pd.DataFrame, modality: str, store: Store, mark: tuple
) -> Iterator[tuple[bytes, Clip] | Missing]:
    clips = _clips(turns, modality)
    contents = _content_digests({clip.path for clip, _ in clips if clip}, store)
    facts = _facts(contents, store)
    for clip, expected in clips:
        if clip is None:
            yield Missing("no clip")
        elif isinstance(content := contents[clip.path], Missing):
            yield content
        elif contradicts(facts[clip.path][0], expected):
            yield Missing(_CONTRADICTED)
        else:
            own = _MARK if facts[clip.path][1] else mark
            yield digest(modality, content.hex(), clip.start, clip.end, *own), clip


def _clips(turns: pd.DataFrame, modality: str) -> list[tuple[Clip | None, float]]:
    """Each turn's clip, and the length that its row expects of the whole file, or NaN."""
    clips: list[tuple[Clip | None, float]] = [(None, math.nan)] * len(turns)
    for role in reversed([name for name in _COLUMNS[modality] if name in turns]):
        names = ["start", "end", f"{role}_seconds"]
        times = turns.reindex(columns=names).to_numpy(float, copy=True)
        if names[-1] in turns:  # any `start` and `end` belong to the other column's recordings
            times[:, :2] = math.nan
        for row, (path, (start, end, expected)) in enumerate(
            zip(turns[role], times.tolist(), strict=True)
        ):
            if path:
                span = 0.0 if math.isnan(start) else start, None if math.isnan(end) else end
                clips[row] = Clip(Path(path), *span), expected
    return clips


def _keyed_turns(corpus: Corpus, past_only: bool) -> list[tuple[bytes, Turn] | Missing]:
    """Each turn's key covers all that it is read with: its dialogue, or the turns up to it."""
    keyed: list[tuple[bytes, Turn] | Missing] = [Missing(_EMPTY)] * len(corpus)
    lines = spoken_lines(corpus)
    for rows in np.split(corpus.order, corpus.ptr[1:-1]):
        dialogue = [*map(str, lines[rows])]
        key = b"" if past_only else digest(dialogue)
        for position, row in enumerate(rows.tolist()):
            key = digest(key.hex(), dialogue[position])
            if lines[row]:
                keyed[row] = key, Turn(dialogue, position)
    return keyed


def _content_digests(paths: set[Path], store: Store) -> dict[Path, bytes | Missing]:
    """Hash each file, but open none that is unchanged since it was last hashed."""
    stamps = {path: digest(str(path), *file_stamp(path)) for path in paths if path.is_file()}
    contents: dict[Path, bytes | Missing] = dict.fromkeys(paths, Missing("the file does not exist"))
    return contents | _remembered(stamps, _content_digest, store)


def _content_digest(path: Path) -> bytes | Missing:
    try:
        return file_digest(path)
    except OSError as error:
        return Missing(f"the file cannot be read ({error.strerror})")


def _facts(contents: dict[Path, bytes | Missing], store: Store) -> dict[Path, tuple[float, bool]]:
    """The seconds that each file plays for, and whether it is irregular."""

    def measure(path: Path) -> bytes | Missing:
        facts = [media_length(path), is_irregular(path)]
        return json.dumps(facts).encode() if try_survey(path) else Missing()

    keys = {path: digest("facts", c.hex()) for path, c in contents.items() if isinstance(c, bytes)}
    found = _remembered(keys, measure, store)
    return {
        p: json.loads(v) if isinstance(v, bytes) else (math.nan, False) for p, v in found.items()
    }


def _remembered(
    keys: dict[Path, bytes], compute: Callable[[Path], bytes | Missing], store: Store
) -> dict[Path, bytes | Missing]:
    """Each file's value from the store, or else computed, and stored unless it is `Missing`."""
    known: dict[bytes, bytes | Missing] = dict(store.get(list(keys.values())))
    fresh = []
    try:
        for path, key in keys.items():
            if key not in known:
                known[key] = value = compute(path)
                if isinstance(value, bytes):
                    fresh.append((key, value))
    finally:
        if fresh:
            store.put(fresh)
    return {path: known[key] for path, key in keys.items()}
