"""The one entry point for input."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..constants import PARTS, TASKS
from ..errors import InputError
from ..files import cache_dir
from ..modalities import in_order
from .assemble import assemble
from .columns import as_columns
from .corpus import Corpus
from .download import download_corpus
from .keyed import load_vectors
from .labels import relabel
from .paths import read_file, read_folder
from .reader import Reader, Request
from .readers import READERS, corpus_reader
from .records import read_records, with_nested_columns
from .sheets_to_fill import FilledSheetReader
from .source import Source, listing, located
from .speech import SpeechReader
from .tasks import read_labels

logger = logging.getLogger(__name__)

CORPUS_NAMES = tuple(r.corpus for r in READERS if r.url or type(r).generate is not Reader.generate)


def read_corpus(
    data: Any,
    *,
    task: str = "classification",
    columns: Mapping[str, str | Sequence[str] | None] | None = None,
    vectors: Mapping[str, Any] | None = None,
    label_names: Sequence[str] | None = None,
    labels: bool = True,
    recording: str | PathLike | None = None,
    iemocap_classes: int | None = None,
    m3ed_split: str = "official",
    modalities: Sequence[str] | None = None,
) -> Corpus:
    """Read conversations from anything the library understands.

    Args:
        data: The path of a table, export, transcript, corpus folder or feature pickle; one of
            `CORPUS_NAMES`; a DataFrame; a list of turns as dicts, or a list of such lists; or a
            `Corpus`, to which only `vectors`, `label_names` and `labels` apply.
        task: Or `"multilabel"` or `"regression"`, whose label may be a list of columns.
        columns: Our column name to the table's, where it is not a usual one; `""` for none.
            `"author.name"` reaches into an object, and the dialogue may be a list of columns.
        vectors: Features for a modality of any name: an array or npy file in row order, or an
            npz file, a table or a DataFrame with keys.
        label_names: The classes to map labels onto, ignoring case and spaces.
        labels: `False` ignores the labels, as prediction does.
        recording: The one audio or video file that the start and end times refer to.
        iemocap_classes: 6 or 4. The default is 6, unless there are four `label_names`.
        m3ed_split: `"official"`, or `"within-series"` to keep every series in train.
        modalities: Further ones to take from the columns of their names, a vector a cell.
    """
    if task not in TASKS:
        raise InputError(f"unknown task {task!r}; choose from {listing(TASKS)}")
    if isinstance(data, Corpus):
        corpus = _relabelled(data, task, labels, label_names)
    else:
        media = Path(recording).expanduser() if recording else None
        if media and not media.is_file():
            raise InputError(f"{media}: no such recording")
        options = {"iemocap_classes": iemocap_classes, "m3ed_split": m3ed_split}
        request = Request(as_columns(columns), options | {"label_names": label_names, "task": task})
        try:
            source = _read_source(data, request)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from None
        if not len(source.table):
            where = data if isinstance(data, str | PathLike) else "the input"
            raise InputError(f"{where}: no utterances; give at least one row")
        for reader in READERS:
            reader.finish(source, request)
        corpus = assemble(
            source,
            request.columns,
            task=task,
            labels=labels,
            label_names=label_names,
            recording=media,
            modalities=modalities or (),
        )
        _log_summary(corpus)
    for modality in in_order(vectors := vectors or {}):
        given = vectors[modality]
        files = [Path(given).expanduser().absolute()] if isinstance(given, str | Path) else []
        loaded, names = load_vectors(given, modality, corpus)
        corpus = replace(
            corpus,
            vectors=corpus.vectors | {modality: loaded},
            vector_names=corpus.vector_names | {modality: names},
            sources=(*corpus.sources, *files),
            text_layers=() if modality == "text" else corpus.text_layers,
        )
    if not corpus.vectors and not {"text", "audio", "video"} & set(corpus.turns):
        raise InputError(
            f"{corpus.turns['file'].iat[0]}: no text, audio or video column among "
            f"{listing(corpus.table)}; name one in `columns`, as in --column text=NAME, "
            "or give `vectors`"
        )
    return corpus


def _read_source(data: Any, request: Request) -> Source:
    if isinstance(data, pd.DataFrame):
        named = any(name is not None and name not in data for name in data.index.names)
        table = located(data.reset_index() if named else data, "the frame")
        sheet = FilledSheetReader().read_table(table, Path("the frame"), request)
        return sheet or Source(with_nested_columns(table, request.columns))
    if not isinstance(data, str | PathLike):
        where = Path("the turns")
        source = SpeechReader().read_document(data, where)
        table = source.table if source else read_records(data, where, request.columns)
        implied = dict.fromkeys(["dialogue", "speaker"])
        return Source(with_nested_columns(table, request.columns), implied=implied)
    path, name = Path(data).expanduser(), str(data).lower()
    if not name or not path.exists():
        reader = corpus_reader(name)
        if source := reader.generate():
            return source
        if not reader.corpus:
            raise InputError(f"{data}: no such file or folder, nor one of {listing(CORPUS_NAMES)}")
        if not reader.url:
            raise InputError(f"{data} cannot be downloaded by name; give the path of your copy")
        path = download_corpus(reader, cache_dir() / "corpora" / name)
    return read_folder(path, request) if path.is_dir() else read_file(path, request)


def _log_summary(corpus: Corpus) -> None:
    label = corpus.turns["label"]
    if corpus.task == "regression":
        found = f"{(label != '').sum()} rated for {listing(corpus.label_names)}"
    else:
        counts = label.str.split(PARTS).explode() if corpus.task == "multilabel" else label
        found = listing(f"{name or 'unlabelled'} {n}" for name, n in counts.value_counts().items())
    logger.info("Read %d utterances in %d dialogues: %s", len(corpus), len(corpus.ptr) - 1, found)


def _relabelled(
    corpus: Corpus, task: str, labels: bool, label_names: Sequence[str] | None
) -> Corpus:
    if labels and task != corpus.task:
        raise InputError(f"the corpus was read for {corpus.task}; give both steps the same task")
    if labels and label_names is None:
        return corpus
    label = corpus.turns["label"].set_axis(pd.MultiIndex.from_frame(corpus.turns[["file", "row"]]))
    names = list(label_names or [])
    if not labels or (label == "").all():
        label = label.mask(label != "", "")
    elif task == "classification":
        label = relabel(label, names)
    elif task == "regression":
        ratings = label.str.split(PARTS, expand=True).set_axis(corpus.label_names, axis=1)
        label, _ = read_labels(ratings, task, names)
    else:
        label, _ = read_labels(label.to_frame(), task, names)
    turns = corpus.turns.assign(label=label.to_numpy())
    return replace(corpus, turns=turns, label_names=names, task=task)
