"""The geometry and colours of the page's figures."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np

from erc_graph.emotions import look_up
from erc_graph.reports.conversations import Turn
from erc_graph.targets.base import title

MAX_LANES = 10
MAX_POINTS = 1000

# By the sign of the valence, as (fill, ink that reads on it): warm for bad and cool for good. The
# first of each are from Okabe and Ito's palette for colour-blind readers.
_COLOURS = {
    -1: [("#d55e00", "#000"), ("#8c2d04", "#fff"), ("#cc79a7", "#000"), ("#e69f00", "#000")],
    0: [("#c9ced6", "#000"), ("#f0e442", "#000"), ("#2b2b2b", "#fff"), ("#8d8fa3", "#000")],
    1: [("#009e73", "#000"), ("#0072b2", "#fff"), ("#56b4e9", "#000"), ("#a6dba0", "#000")],
}


@dataclass(frozen=True)
class Mark:
    """A class's look. Colours repeat after four classes of one valence; codes never do."""

    index: int
    code: str
    fill: str
    ink: str


def class_marks(label_names: list[str], valence: Sequence[float]) -> dict[str, Mark]:
    """Codes are the first three letters, or numbers if those would not tell all classes apart."""
    codes = [name[:3] for name in label_names]
    if len(set(codes)) < len(codes):
        codes = [str(number + 1) for number in range(len(codes))]
    # Where no class is known to be good or bad, no colour could mislead.
    every = [
        colour for trio in zip(*(_COLOURS[s] for s in (0, 1, -1)), strict=True) for colour in trio
    ]
    palettes = {sign: cycle(_COLOURS[sign] if any(valence) else every) for sign in _COLOURS}
    basic = [found.basic if (found := look_up(name)) else "" for name in label_names]
    by_colour = sorted(  # so that neutral is grey, and anger red
        range(len(codes)), key=lambda i: (-abs(valence[i]), basic[i] not in ("neutral", "anger"))
    )
    colours = {i: next(palettes[int(np.sign(valence[i]))]) for i in by_colour}
    return {name: Mark(i, codes[i], *colours[i]) for i, name in enumerate(label_names)}


def speaker_lanes(turns: list[Turn]) -> tuple[list[str], list[int]]:
    """The lanes' names, and each turn's lane. In a crowd, those who speak least share the last."""
    counts = Counter(turn.speaker for turn in turns)
    kept = dict(counts.most_common(MAX_LANES - (len(counts) > MAX_LANES)))
    names = [name for name in counts if name in kept]
    lanes = [names.index(turn.speaker) if turn.speaker in kept else len(names) for turn in turns]
    others = [f"{len(counts) - len(kept)} others"] if len(counts) > len(kept) else []
    return names + others, lanes


@dataclass(frozen=True)
class Curve:
    """Points and ticks as shares of the plot's width and height, from its top left."""

    title: str
    points: list[tuple[float, float]]
    kept: tuple[float, float] | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def learning_curves(history: list[dict[str, float]], best_epoch: int, score: str) -> list[Curve]:
    titles = {
        "loss": "Training loss",
        f"val_{score}": f"Validation {title(score)}",
        "aux_loss": "Auxiliary loss",
    }
    curves = []
    for key, heading in titles.items():
        values = {int(record["epoch"]): record[key] for record in history if key in record}
        if values and (key != "aux_loss" or any(values.values())):
            curves.append(_curve(heading, values, best_epoch))
    return curves


def _curve(title: str, values: dict[int, float], best_epoch: int) -> Curve:
    low, high, last = min(values.values()), max(values.values()), max(values)
    step = _round_step(high - low or abs(high) or 1)
    ticks = np.arange(math.floor(low / step), math.floor(high / step) + 2) * step

    def x(epoch: int) -> float:
        return (epoch - 1) / (last - 1) if last > 1 else 0.5

    def y(value: float) -> float:
        return (ticks[-1] - value) / (ticks[-1] - ticks[0])

    every = math.ceil(_round_step(last))
    points = {epoch: (x(epoch), y(value)) for epoch, value in values.items()}
    x_ticks = [(x(epoch), str(epoch)) for epoch in values if epoch == 1 or epoch % every == 0]
    y_ticks = [(y(tick), f"{tick:g}") for tick in ticks]
    return Curve(title, list(points.values()), points.get(best_epoch), x_ticks, y_ticks)


def _round_step(span: float) -> float:
    """The least of 1, 2 or 5 times a power of ten that crosses `span` in five steps."""
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next((factor * power for factor in (1, 2, 5) if 5 * factor * power >= span), 10 * power)


def scatter(labelled: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Up to `MAX_POINTS` pairs as shares of a square's side, and the ratings at its two ends."""
    pairs = np.stack([labelled, predicted], 1)[~np.isnan(labelled)]
    pairs = pairs[:: math.ceil(len(pairs) / MAX_POINTS)]
    low, high = float(pairs.min()), float(pairs.max())
    return {"points": ((pairs - low) / (high - low or 1)).tolist(), "low": low, "high": high}


def shades(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Opacities that grow from `low` to `high`, and stay light enough for dark figures."""
    return 0.6 * np.clip((values - low) / (high - low or 1), 0, 1)
