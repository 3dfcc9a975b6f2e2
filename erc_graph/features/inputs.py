"""Each turn's raw input to an extractor, and the key that names its content."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from erc_graph.features.context import ContextEncoder, Turn
from erc_graph.features.extractor import Clip, Extractor, Missing
from erc_graph.features.lines import spoken_lines
from erc_graph.features.store import Store, digest, file_digest
from erc_graph.io.corpus import Corpus

Input = str | Turn | Clip

_EMPTY = "the text is empty"

# A turn with no audio file is heard through its video's sound track.
_COLUMNS = {"text": ("text",), "audio": ("audio", "video"), "visual": ("video",)}


def has_raw(corpus: Corpus, modality: str) -> bool:
    """Whether any turn has text or names a file for this modality."""
    columns = [corpus.turns[name] for name in _COLUMNS.get(modality, ()) if name in corpus.turns]
    return any(cell.strip() for column in columns for cell in column)


def keyed_inputs(
    corpus: Corpus, modality: str, extractor: Extractor, folder: Path
) -> Iterable[tuple[bytes, Input] | Missing]:
    """A `(key, input)` for each turn, or why it has none."""
    turns = corpus.turns
    if isinstance(extractor, ContextEncoder):
        return _keyed_turns(corpus, extractor.past_only)
    if modality == "text":
        texts = map(str.strip, turns["text"].tolist())
        return ((digest(text), text) if text else Missing(_EMPTY) for text in texts)

    columns = [turns[name].tolist() for name in _COLUMNS[modality] if name in turns]
    paths = [next(filter(None, cells), "") for cells in zip(*columns, strict=True)]
    contents = _content_digests(set(paths) - {""}, Store(folder / "files.sqlite"))
    starts, ends = (turns.get(name, [math.nan] * len(turns)) for name in ("start", "end"))

    def keyed_clip(path: str, start: float, end: float) -> tuple[bytes, Clip] | Missing:
        content = contents.get(path, Missing("no clip"))
        if isinstance(content, Missing):
            return content
        clip = Clip(
            Path(path), 0.0 if math.isnan(start) else start, None if math.isnan(end) else end
        )
        return digest(modality, content.hex(), clip.start, clip.end), clip

    return map(keyed_clip, paths, map(float, starts), map(float, ends))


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


def _content_digests(paths: set[str], store: Store) -> dict[str, bytes | Missing]:
    """Hash each file, but open none that is unchanged since it was last hashed."""
    stamps = {path: _stamp(Path(path)) for path in paths if Path(path).is_file()}
    known = dict(store.get(list(stamps.values())))
    contents: dict[str, bytes | Missing] = dict.fromkeys(paths, Missing("the file does not exist"))
    fresh = []
    try:
        for path, stamp in stamps.items():
            try:
                if stamp not in known:
                    known[stamp] = file_digest(Path(path))
                    fresh.append((stamp, known[stamp]))
                contents[path] = known[stamp]
            except OSError as error:
                contents[path] = Missing(f"the file cannot be read ({error.strerror})")
    finally:
        if fresh:
            store.put(fresh)
    return contents


def _stamp(path: Path) -> bytes:
    status = path.stat()
    return digest(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
