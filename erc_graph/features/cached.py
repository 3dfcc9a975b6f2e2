"""Run one extractor over a corpus, through the store."""

import os
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from tqdm.auto import tqdm

from erc_graph.errors import InputError
from erc_graph.features.extractor import Extractor, Missing
from erc_graph.features.inputs import Input, keyed_inputs
from erc_graph.features.registry import describe, identity
from erc_graph.features.store import Store
from erc_graph.files import is_writable, writing
from erc_graph.io.corpus import Corpus

MAX_BYTES_IN_MEMORY = 256 << 20
_BATCHES_A_CLAIM = 8
_ROWS_A_COPY = 4096

# A stored value is one of these tags, then little-endian float32 values or a UTF-8 cause.
_VECTOR, _CAUSE = b"v", b"c"


def extract_cached(
    corpus: Corpus, modality: str, extractor: Extractor, folder: Path, must_store: bool
) -> tuple[np.ndarray, dict[int, str]]:
    """Every turn's vector, and the cause for each row that is left NaN."""
    causes: dict[int, str] = {}
    inputs: dict[bytes, Input] = {}
    first: dict[bytes, int] = {}  # of the rows that have one input
    source = np.arange(len(corpus))
    files = Store(folder / "files.sqlite", optional=not must_store)
    every = list(keyed_inputs(corpus, modality, extractor, files))
    for row in corpus.order.tolist():  # so that the turns of a dialogue are extracted together
        if isinstance(keyed := every[row], Missing):
            causes[row] = str(keyed)
        else:
            inputs.setdefault(*keyed)
            source[row] = first.setdefault(keyed[0], row)

    store = Store(folder / f"{identity(describe(extractor))}.sqlite", optional=not must_store)
    vectors = None
    for key, value in _stored_or_extracted(inputs, modality, extractor, store):
        if value.startswith(_CAUSE):
            causes[first[key]] = value[1:].decode()
            continue
        vector = np.frombuffer(value, "<f4", offset=1)
        if vectors is None:  # asking the extractor for its width could load a model
            vectors = _allocate(len(corpus), len(vector), folder)
            plain = np.asarray(vectors)  # a memmap's rows take thrice as long to write
        if len(vector) != vectors.shape[1]:
            raise InputError(
                f"{store.path}: holds {modality} vectors of widths {vectors.shape[1]} and "
                f"{len(vector)}; put whatever changes the width in the extractor's settings"
            )
        plain[first[key]] = vector
    repeats = np.flatnonzero(source != np.arange(len(corpus)))
    causes |= {row: causes[source[row]] for row in repeats.tolist() if source[row] in causes}
    if vectors is None:
        return all_missing(len(corpus), extractor.width), causes
    for rows in np.split(repeats, range(_ROWS_A_COPY, len(repeats), _ROWS_A_COPY)):
        vectors[rows] = vectors[source[rows]]
    vectors[list(causes)] = np.nan
    return vectors, causes


def all_missing(length: int, width: int) -> np.ndarray:
    """Rows of NaN that take no memory."""
    return np.broadcast_to(np.float32("nan"), (length, width))


def _stored_or_extracted(
    inputs: dict[bytes, Input], modality: str, extractor: Extractor, store: Store
) -> Iterator[tuple[bytes, bytes]]:
    pending = dict(inputs)
    for key, value in store.get(list(inputs)):
        del pending[key]
        yield key, value

    if not pending:
        return

    # Cut from all inputs, so that jobs which start at different times claim the same parts.
    keys, step = list(inputs), _BATCHES_A_CLAIM * extractor.batch_size
    if isinstance(inputs[keys[0]], str):  # texts of like length need little padding
        keys.sort(key=lambda key: len(inputs[key]))
    parts = [keys[start : start + step] for start in range(0, len(keys), step)]
    with tqdm(total=len(pending), desc=f"Extracting {modality}", delay=1, unit="turn") as progress:
        for wait, part in product((False, True), parts):  # first whatever no other job has taken
            if not (wanted := {key: pending[key] for key in part if key in pending}):
                continue
            with store.claim(part[0], wait) as claimed:
                for key, value in _fill(wanted, extractor, store) if claimed else ():
                    del pending[key]
                    progress.update()
                    yield key, value


def _fill(
    inputs: dict[bytes, Input], extractor: Extractor, store: Store
) -> Iterator[tuple[bytes, bytes]]:
    stored = dict(store.get(list(inputs)))  # by another job, since this one last looked
    yield from stored.items()
    keys = [key for key in inputs if key not in stored]
    with store.putting() as put:
        for start in range(0, len(keys), extractor.batch_size):
            batch = keys[start : start + extractor.batch_size]
            results = extractor.extract([inputs[key] for key in batch])
            if len(results) != len(batch):
                raise InputError(
                    f"{type(extractor).__name__}.extract returned {len(results)} results "
                    f"for {len(batch)} inputs; return one for each"
                )
            values = [_pack(result, extractor) for result in results]
            put(zip(batch, values, strict=True))
            yield from zip(batch, values, strict=True)


def _pack(result: np.ndarray | Missing, extractor: Extractor) -> bytes:
    if isinstance(result, Missing):
        return _CAUSE + str(result).encode()
    vector = np.asarray(result, "<f4")
    if vector.shape != (extractor.width,):
        raise InputError(
            f"{type(extractor).__name__}.extract returned shape {vector.shape} for one input; "
            f"return ({extractor.width},) to match its width"
        )
    if np.isinf(vector).any() or np.isnan(vector).all():
        return _CAUSE + b"the extractor's output is not finite"
    return _VECTOR + vector.tobytes()


def _allocate(length: int, width: int, folder: Path) -> np.ndarray:
    if 4 * length * width <= MAX_BYTES_IN_MEMORY:
        return np.empty((length, width), np.float32)
    # Beside the store, since /tmp is often memory. The file goes when the mapping does.
    folder = folder if is_writable(folder) else Path(tempfile.gettempdir())
    with writing(folder), tempfile.TemporaryFile(dir=folder) as file:
        if hasattr(os, "posix_fallocate"):  # or a full disk would end the process with SIGBUS
            os.posix_fallocate(file.fileno(), 0, 4 * length * width)
        return np.memmap(file, np.float32, "w+", shape=(length, width))
