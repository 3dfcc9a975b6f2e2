"""Test weighted F1 as printed in the two papers, whose features are not ours."""

from erc_graph.config import Config
from erc_graph.io import Corpus

COLUMN = "published_on_other_features"
NOTE = (
    "Published figures are on different features, so they are context and not a target. They are "
    "from Hu et al. 2021 (MMGCN), Tables 2 to 6, and the TopicDiff paper, Tables 2 and 3."
)

# Each tuple below follows this order of corpora, by name and number of classes.
_CORPORA = [("meld", 7), ("iemocap", 6), ("m3ed", 7)]

_Scores = dict[str, tuple[float | None, ...]]

_FULL = (58.65, 66.22)
_MMGCN: _Scores = {
    "mmgcn": _FULL,
    "bc-lstm": (56.80, 54.95),
    "cmn": (None, 56.13),
    "icon": (None, 58.54),
    "dialogue-rnn": (57.11, 64.58),
    "dialogue-gcn": (58.23, 65.04),
    "deepgcn-early": (57.94, 64.46),
    "deepgcn-late": (58.26, 64.62),
    "deepgcn-gated": (58.18, 64.45),
    "deepgcn-mfn": (58.21, 62.77),
    "deepgcn-mult": (57.93, 62.37),
}
_MMGCN_ABLATIONS: _Scores = {
    "audio": (42.63, 54.66),
    "visual": (33.27, 33.86),
    "text": (57.72, 62.35),
    "text+audio": (58.02, 65.70),
    "text+visual": (57.92, 62.89),
    "text+audio+visual": _FULL,
    "mmgcn-1": (58.40, 66.12),
    "mmgcn-2": (58.38, 66.17),
    "mmgcn-4": _FULL,
    "mmgcn-8": (58.54, 66.10),
    "mmgcn-16": (58.38, 66.06),
    "mmgcn-32": (58.42, 66.10),
    "speaker": _FULL,
    "no-speaker": (58.38, 65.76),
}
_TOPICDIFF: dict[str, _Scores] = {
    "dialogue-crn": {
        "none": (54.32, 65.04, 61.32),
        "topicdiff": (55.36, 66.05, 64.49),
        "no-diffusion": (54.43, 65.31, 62.36),
        "text-topics": (None, None, 62.34),
        "audio-topics": (None, None, 62.78),
        "visual-topics": (None, None, 62.82),
    },
    "mmgcn": {
        "none": (57.26, 66.22, 62.51),
        "topicdiff": (58.26, 67.02, 65.72),
        "no-diffusion": (57.63, 66.47, 63.94),
        "text-topics": (None, None, 63.69),
        "audio-topics": (None, None, 64.03),
        "visual-topics": (None, None, 64.09),
    },
    "cogmen": {
        "none": (52.29, 64.56, 64.88),
        "topicdiff": (53.54, 65.48, 66.39),
        "no-diffusion": (52.76, 64.91, 65.26),
    },
    "mm-dfn": {
        "none": (57.54, 65.66, 68.58),
        "topicdiff": (58.42, 66.52, 70.06),
        "no-diffusion": (57.97, 65.85, 69.10),
    },
    "gcnet": {
        "none": (None, 56.18, 59.02),
        "topicdiff": (None, 57.80, 61.71),
        "no-diffusion": (None, 56.78, 59.78),
    },
}


def published(variant: str, corpus: Corpus, config: Config) -> float | None:
    """The papers' score for a variant trained with `config`, if they ran the like."""
    with_topics = _TOPICDIFF.get(config.model, {})
    if variant != config.model:
        plain_mmgcn = config.model == "mmgcn" and config.topicdiff is False
        candidates = [_MMGCN_ABLATIONS.get(variant) if plain_mmgcn else None]
    elif config.topicdiff is False:
        candidates = [_MMGCN.get(variant), with_topics.get("none")]
    else:
        candidates = [with_topics.get("topicdiff")]
    return _first(candidates, corpus, config)


def published_with_topics(variant: str, corpus: Corpus, config: Config) -> float | None:
    """As `published`, from the TopicDiff paper's ablations."""
    return _first([_TOPICDIFF.get(config.model, {}).get(variant)], corpus, config)


def _first(
    rows: list[tuple[float | None, ...] | None], corpus: Corpus, config: Config
) -> float | None:
    task = (corpus.name, len(corpus.label_names))
    if (
        corpus.task != "classification"
        or task not in _CORPORA
        or (corpus.name == "m3ed" and config.m3ed_split == "official")
    ):
        return None
    column = _CORPORA.index(task)
    return next((row[column] for row in rows if row and column < len(row)), None)
