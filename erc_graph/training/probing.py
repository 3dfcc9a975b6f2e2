"""Fine-tuning starts where frozen features end: at a linear fit to the untouched encoder."""

import logging
import math
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.scaling import Scaler
from erc_graph.devices import choose_device
from erc_graph.features.lines import is_present
from erc_graph.models.finetuned import FineTuned
from erc_graph.nn import DirectPath
from erc_graph.training.finetuning import uses_bf16
from erc_graph.training.linear import linear_fit
from erc_graph.training.ranks import Ranks

logger = logging.getLogger(__name__)

# More would not move the fit.
_MAX_TURNS = 30_000
_DIALOGUES_AT_ONCE = 16


def start_at_linear_fit(tuned: FineTuned, data: PreparedData, config: Config, ranks: Ranks) -> None:
    """Standardise the encoder's vectors, and fit its head and any direct path to them.

    A head that starts blank makes the encoder unlearn features that would have served.
    """
    logger.info("Fitting a linear classifier to the encoder as it is")
    dialogues, train = data.dialogues, data.splits["train"]
    labelled = dialogues.dialogue[data.target.is_labelled(dialogues.y)]
    train = train[np.isin(train, labelled)]
    train = train[:: math.ceil(dialogues.lengths(train).sum() / _MAX_TURNS)]
    rows, vectors = dialogues.rows(train), _read(tuned, data, train, config)
    scaler = ranks.from_first(Scaler.fit(vectors, np.arange(len(rows))))
    tuned.encoder.standardize(*map(torch.from_numpy, (scaler.mean, scaler.gain)))
    text = np.zeros((len(dialogues.y), tuned.encoder.width), np.float32)
    text[rows] = (vectors - scaler.mean) * scaler.gain
    source = {"text": {"kind": "given", "width": tuned.encoder.width}}
    frozen = replace(
        data,
        dialogues=replace(dialogues, vectors=dialogues.vectors | {"text": text}),
        sources=data.sources | source,
        splits=data.splits | {"train": train},
        linear_fits={},
    )
    if isinstance(direct := getattr(tuned.model, "direct", None), DirectPath):
        direct.fix(ranks.from_first(linear_fit(frozen)))
    alone = replace(frozen, dialogues=replace(dialogues, vectors={"text": text}), sources=source)
    fit = ranks.from_first(linear_fit(alone))
    tuned.head[-1].load_state_dict({name: each[-1] for name, each in fit._asdict().items()})


@torch.no_grad()
def _read(tuned: FineTuned, data: PreparedData, chosen: np.ndarray, config: Config) -> np.ndarray:
    """The vectors of these dialogues' turns, as yet unscaled; NaN where nothing is said."""
    device, dialogues = choose_device(config.device), data.dialogues
    encoder, parts = tuned.encoder.to(device), []
    encoder.eval().bf16 = uses_bf16(config, device)
    shown = {"leave": False, "delay": 1, "disable": None if config.progress else True}
    for start in tqdm(range(0, len(chosen), _DIALOGUES_AT_ONCE), "Reading", **shown):
        some = chosen[start : start + _DIALOGUES_AT_ONCE]
        lines = dialogues.vectors["text"][dialogues.rows(some)]
        vectors = encoder([*map(str, lines)], dialogues.lengths(some).tolist(), tuned.past_only)
        parts.append(np.where(is_present(lines)[:, None], vectors.cpu().numpy(), np.nan))
    encoder.bf16 = False
    return np.concatenate(parts)
