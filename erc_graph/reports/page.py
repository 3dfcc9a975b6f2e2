"""Gathering a report's sections and writing them as one page."""

import base64
import hashlib
import logging
import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

import erc_graph
from erc_graph.data.dialogues import DialogueSet, select
from erc_graph.data.recall import Acquaintance
from erc_graph.data.splits import TRAIN
from erc_graph.emotions import valences
from erc_graph.errors import InputError
from erc_graph.features.lines import spoken_lines
from erc_graph.files import atomic_path, spare_runs
from erc_graph.io import Corpus
from erc_graph.reports.conversations import Conversations, find_turn
from erc_graph.reports.drawing import class_marks, learning_curves, scatter, shades, speaker_lanes
from erc_graph.reports.inbox import inbox
from erc_graph.reports.influence import influence
from erc_graph.reports.topics import describe_topics
from erc_graph.runs import Predictor, load
from erc_graph.targets import Classification, Regression, Target
from erc_graph.targets.base import by_output, title

logger = logging.getLogger(__name__)

MAX_TURNS_DRAWN = 150
MAX_CLASSES_DRAWN = 30


def write_report(
    run: Predictor | str | os.PathLike[str],
    data: Any,
    out: str | os.PathLike[str],
    *,
    split: str | None = None,
    explain: str | None = None,
    max_dialogues: int = 300,
    bad: Sequence[str] | str | None = None,
    **options: Any,
) -> Path:
    """Write a page of the worst dialogues, scores and one explained prediction; return its path.

    Args:
        run: A run folder, or the `Predictor` from `train` or `load`.
        data: Anything that `read_corpus` reads, with or without labels, or a recording.
        out: The HTML file to write.
        split: `train`, `val`, `test` or `all`. By default what `evaluate` would score, or
            everything if nothing is labelled.
        explain: `DIALOGUE:TURN`, with turns counted from 1. By default the last turn of the
            dialogue whose length is nearest to twelve.
        max_dialogues: How many dialogues are drawn and searched for topics. Scores use all.
        bad: The labels that are cause for concern; by default the emotions known to be negative.
        **options: As in `Predictor.predict`.
    """
    if max_dialogues < 1:
        raise InputError(f"max_dialogues is {max_dialogues}; give at least 1")
    path = spare_runs(Path(out))
    predictor = run if isinstance(run, Predictor) else load(run)
    target, valence = predictor.target, valences(predictor.label_names, bad)
    if bad is not None:
        predictor.require_classes("bad")
    everything, allow_missing = predictor.read(data, labels=True, **options)
    _check_output(everything, path)
    split, chosen = _choose_split(met := predictor.recognise(everything), split)
    corpus = select(everything, chosen)
    place = find_turn(corpus, explain)

    dialogues = predictor.encode(corpus, allow_missing)
    conversations = Conversations(corpus, predictor.probabilities(dialogues), predictor.target)
    drawn = np.arange(min(len(chosen), max_dialogues))
    script = (resources.files(__package__) / "templates/inbox.js").read_text(encoding="utf-8")
    page = _template().render(
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        inbox=inbox(conversations, valence) if isinstance(target, Classification) else None,
        task=target.task,
        bad=[name for name, v in zip(predictor.label_names, valence, strict=True) if v < 0],
        version=erc_graph.__version__,
        predictor=predictor,
        modalities=list(dialogues.vectors),
        source=corpus.name or Path(corpus.turns["file"].iat[0]).name,
        split=split,
        sizes={"all": len(everything.ptr) - 1, "dialogues": len(chosen), "turns": len(corpus)},
        trained_on=int((met.earliest[chosen] == TRAIN).sum()),
        marks=class_marks(predictor.label_names, valence),
        curves=learning_curves(predictor.history, predictor.metrics["best_epoch"], target.shown[0]),
        **_scores(dialogues, conversations.predicted, target, met.groups[chosen]),
        explained=_explanation(predictor, dialogues, conversations, *place),
        topics=describe_topics(predictor, dialogues, conversations, drawn),
        timelines=[
            (conversations.turns(d, range(min(length, MAX_TURNS_DRAWN))), length)
            for d, length in enumerate(conversations.lengths[drawn].tolist())
        ],
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    logger.info("Wrote the report on %d dialogues (%s) to %s", len(chosen), split, path)
    return path


def _check_output(corpus: Corpus, path: Path) -> None:
    if path.resolve() in {source.resolve() for source in corpus.sources}:
        raise InputError(f"{path}: this is an input file; write the report to another")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path}: name a file that ends in .html")


def _choose_split(met: Acquaintance, split: str | None) -> tuple[str, np.ndarray]:
    if split is None and (met.corpus.turns["label"] != "").any():
        return met.dialogues_to_score()
    return split or "all", met.dialogues_in(split or "all")


def _scores(
    dialogues: DialogueSet, predicted: np.ndarray, target: Target, groups: np.ndarray
) -> dict[str, Any]:
    known, y = target.is_labelled(dialogues.y), dialogues.y
    scores = None
    if known.any():
        scores = target.scores(y[known], predicted[known], groups[dialogues.dialogue[known]])
    if isinstance(target, Regression):
        rated = [i for i in range(target.width) if scores and not np.isnan(y[:, i]).all()]
        plots = {target.names[i]: scatter(y[:, i], predicted[:, i]) for i in rated}
        ratings = pd.DataFrame(predicted, columns=target.names).agg(["mean", "min", "max"])
        details = by_output(scores or {})
        return {"scores": scores, "plots": plots, "ratings": ratings.to_dict(), "details": details}
    one = np.zeros(len(y), np.int64)
    counts = target.tallies(predicted, predicted, one)[0, 1]
    if scores:
        right, given, support = target.tallies(y[known], predicted[known], one[known])[0, :3]
        scores |= {
            "precision": 100 * right / np.maximum(given, 1),
            "recall": 100 * right / np.maximum(support, 1),
            "support": support,
            "given": given,
            "drawn": np.sort(np.argsort(-support, kind="stable")[:MAX_CLASSES_DRAWN]).tolist(),
        }
    return {"counts": counts, "scores": scores}


def _explanation(
    predictor: Predictor,
    dialogues: DialogueSet,
    conversations: Conversations,
    dialogue: int,
    position: int,
) -> dict[str, Any]:
    probabilities = conversations.probabilities[conversations.row(dialogue, position)]
    label = conversations.foremost(conversations.row(dialogue, position))
    lines = spoken_lines(conversations.corpus) if predictor.context_encoder else None
    found = influence(predictor, dialogues, dialogue, position, label, lines)
    strength = np.nan_to_num(np.abs(found.effect))
    edge_shades = None
    if found.edges is not None:
        # The self-loop is always the heaviest, and would wash out the differences among the rest.
        links = np.delete(found.edges, found.positions.index(position), 0)
        links = links[links > 0]
        edge_shades = shades(found.edges, *((links.min(), links.max()) if len(links) else (0, 1)))
    likeliest = np.argsort(-probabilities, kind="stable")[:5]
    if isinstance(predictor.target, Regression):
        likeliest = np.arange(len(probabilities))
    return {
        "turn": conversations.turn(dialogue, position),
        "output": predictor.label_names[label],
        "length": conversations.lengths[dialogue],
        "turns": conversations.turns(dialogue, found.positions),
        "probabilities": {predictor.label_names[c]: probabilities[c] for c in likeliest},
        "influence": found,
        "shades": shades(strength, 0, strength.max()),
        "edge_shades": edge_shades,
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("erc_graph.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals["speaker_lanes"] = speaker_lanes
    environment.filters["score_title"] = title
    environment.tests["nan"] = lambda value: np.isnan(value)
    return environment.get_template("page.html")
