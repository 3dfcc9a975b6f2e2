"""Labels for every turn, from their names alone."""

import logging
import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from erc_graph.config import Config, resolve
from erc_graph.constants import SPLITS
from erc_graph.data.contents import Contents
from erc_graph.data.copies import find_groups
from erc_graph.data.dialogues import DialogueSet
from erc_graph.data.prior import Prior
from erc_graph.data.recall import Memory
from erc_graph.data.roles import find_roles, with_roles
from erc_graph.data.scaling import Scaler
from erc_graph.devices import choose_device
from erc_graph.errors import InputError
from erc_graph.features import extract_features
from erc_graph.features.inputs import has_raw
from erc_graph.features.transcription import transcribed
from erc_graph.files import cache_dir
from erc_graph.io import Corpus, check_output, prediction_table, read_corpus
from erc_graph.io.writing import check_path, write_table
from erc_graph.labelling.opinions import Opinions
from erc_graph.labelling.statements import Labels, read_statements
from erc_graph.labelling.student import Linear, teach
from erc_graph.labelling.teacher import default_teacher
from erc_graph.runs.destination import Destination
from erc_graph.runs.folder import Run
from erc_graph.runs.network import build_model
from erc_graph.targets import Classification

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

# Pairs of a text and a statement: 4,000 texts for the usual seven labels.
_READINGS = 24_000


def label(
    data: Any,
    labels: Labels = None,
    out: PathLike | None = None,
    *,
    save: PathLike | None = None,
    overwrite: bool = False,
    teacher: PathLike | None = None,
    teacher_turns: int | None = None,
    columns: Mapping[str, Any] | None = None,
    recording: PathLike | None = None,
    extractors: Mapping[str, Any] | None = None,
    store: PathLike | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Label turns from their text, with no labelled data. Returns the table of `predict_table`.

    Its last column, `labelled_by`, says that the labels are a model's.

    Args:
        data: Anything that `read_corpus` reads, or a recording. Its labels are ignored.
        labels: Names, as a list or with commas between; or each with a description, as a mapping,
            `name: description` or a file of such lines. By default the usual seven emotions.
        out: A csv, tsv, xlsx, json or jsonl file to write the table to.
        save: A run folder in which to keep the fast model.
        overwrite: Replace a run at `save`.
        teacher: An entailment or instruction model, by its Hugging Face name or as a folder.
        teacher_turns: The most texts that it reads; by default 4,000 for seven labels.
        columns: As in `read_corpus`.
        recording: As in `read_corpus`.
        extractors: `{"text": ...}` names the fast model's encoder.
        store: The folder that keeps features and the teacher's scores; by default in the cache.
        device: `cpu`, `cuda` or `cuda:N`; by default CUDA if there is one.
    """
    statements, place = read_statements(labels), str(choose_device(device))
    most = (
        _READINGS // sum(map(bool, statements.values())) if teacher_turns is None else teacher_turns
    )
    if most < 1:
        raise InputError(f"teacher_turns is {most}; give at least 1")
    config = Config(
        columns=dict(columns or {}),
        extractors=dict(extractors or {}),
        store=store,
        modalities=["text"],
    )
    path = check_path(out) if out else None
    with ExitStack() as stack:
        folder = save and stack.enter_context(
            Destination(Path(save).expanduser(), overwrite).held()
        )
        if path and save and Path(save).expanduser().resolve() in path.resolve().parents:
            raise InputError(f"{path}: lies in the run folder {save}; write it beside that")
        data, heard = transcribed(data, place)
        corpus = read_corpus(
            data, columns=columns, labels=False, recording=heard.get("recording", recording)
        )
        if path:
            check_output(corpus, path)
        if not has_raw(corpus, "text"):
            raise InputError(f"{corpus.turns['file'].iat[0]}: no turn has text to label")

        model = os.fspath(teacher) if teacher else default_teacher(corpus.turns["text"])
        logger.info("Asking %s whether: %s", model, " ".join(filter(None, statements.values())))
        opinions = Opinions(model, statements, config.store or cache_dir() / "features", place)
        run, logits = _taught_run(corpus, config, statements, opinions, most, place)

        probabilities = run.target.probabilities(logits)
        found = run.target.labels(probabilities)
        table = prediction_table(corpus, found, probabilities, run.target.names)
        table = table.drop(columns="labelled_by", errors="ignore").assign(
            labelled_by="model-labelled"
        )
        if path:
            write_table(table, path, "model-labelled")
            logger.info("Wrote %d model-labelled turns to %s", len(table), path)
        if folder:
            folder.publish(run)
            logger.info("Saved the fast model in %s", save)
    return table


def _taught_run(
    corpus: Corpus,
    config: Config,
    statements: dict[str, str],
    opinions: Opinions,
    most: int,
    device: str,
) -> tuple[Run, np.ndarray]:
    """An MMGCN whose direct path is the student, and whose other layers add nothing yet."""
    target, groups = (
        Classification([*statements]),
        find_groups(corpus, contents := Contents.of(corpus)),
    )
    roles = find_roles(corpus, every := np.arange(len(groups)), groups)
    corpus = replace(with_roles(corpus, roles), vectors={})
    features = extract_features(
        corpus, config.extractors, modalities=["text"], store=config.store, device=device
    )
    width = (source := features.sources["text"])["width"]
    if prior := Prior.read(source):
        scaler, start = prior.scaler, Linear(*prior.against_neutral(target.names))
    else:
        scaler = Scaler.fit(features.vectors["text"], np.arange(len(corpus)))
        start = Linear(
            np.zeros((target.width, width), np.float32), np.zeros(target.width, np.float32)
        )
    scalers = {"text": scaler}
    x = DialogueSet.from_corpus(corpus, features.vectors, scalers, target, roles).vectors["text"]
    student, logits = teach(x, corpus.turns["text"], opinions, start, most)

    config = resolve(config, ["text"], "", len(groups))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        weights = build_model(config, {"text": width}, target.width, None, None, roles).state_dict()
    weights |= {f"direct.{name}": torch.from_numpy(v) for name, v in student._asdict().items()}
    metrics = {
        "best_epoch": 0,
        "val": None,
        "test": None,
        "notes": ["This run learnt from a model's labels, so it has no scores."],
        "labelled_by": {"teacher": opinions.teacher.name, "statements": statements},
    }
    # It has seen no one's labels, so any of these dialogues may yet score it.
    memory = Memory.of(corpus, contents, groups, dict.fromkeys(SPLITS, every[:0]))
    records: Any = {split: {} for split in SPLITS}, [], metrics, roles, {}, memory
    return Run(config, target, features.sources, weights, scalers, *records), logits
