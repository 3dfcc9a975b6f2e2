"""A corpus's features, from the vectors it came with or from its raw text and media."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features import lines
from erc_graph.features.cached import all_missing, extract_cached
from erc_graph.features.extractor import Extractor
from erc_graph.features.inputs import has_raw
from erc_graph.features.language import default_encoder
from erc_graph.features.registry import Spec, create_extractor, describe
from erc_graph.files import cache_dir
from erc_graph.io.corpus import Corpus, Vectors
from erc_graph.modalities import MODALITIES, in_order

log = logging.getLogger(__name__)

_PLACES_LOGGED = 10
_ROWS_A_SCAN = 4096


class Problem(NamedTuple):
    """A turn that goes on without one modality."""

    place: str
    modality: str
    cause: str


@dataclass(frozen=True)
class Features:
    """Vectors by modality, and where they came from.

    Attributes:
        vectors: A row a turn, in input order; a row of NaN is a missing modality.
        sources: JSON values that `FeatureReader` rebuilds the extractors from. Each has a
            `kind`: an extractor's, `"given"` with the data, `"absent"` from it, or `"lines"` of
            text. All but the last have a `width`.
        problems: The turns for which extraction gave no vector.
    """

    vectors: dict[str, Vectors]
    sources: dict[str, dict[str, Any]]
    problems: list[Problem]


def extract_features(
    corpus: Corpus,
    extractors: Mapping[str, Spec] | None = None,
    *,
    modalities: Sequence[str] | None = None,
    store: Path | None = None,
    allow_missing: bool = False,
    device: str = "cpu",
    past_only: bool = False,
    encode_text: bool = True,
) -> Features:
    """Give each turn of `corpus` a vector for each modality.

    Args:
        corpus: The turns. Vectors that came with it are used unless an extractor is named.
        extractors: By modality: a Hugging Face name or folder, `"hashing"`, `"opensmile:is10"`,
            `"opensmile:egemaps"`, a mapping of settings, or an `Extractor`.
        modalities: Those to use; by default all that the corpus has or `extractors` names.
        store: The folder that keeps extracted vectors; by default in the user's cache.
        allow_missing: Accept a modality that is missing from every turn.
        device: Where pretrained encoders run.
        past_only: Read each turn with earlier turns alone.
        encode_text: If false, text stays a `Line` a turn, for a model that has its own encoder.
    """
    named = dict(extractors or {})
    check_extractable(named)
    if modalities is None:
        raw = [m for m in MODALITIES if has_raw(corpus, m) or (m == "text" and not encode_text)]
        modalities = [*raw, *named, *corpus.vectors]

    vectors: dict[str, Vectors] = {}
    sources: dict[str, dict[str, Any]] = {}
    jobs: dict[str, Extractor] = {}
    for modality in (m for m in in_order([*corpus.vectors, *modalities]) if m in modalities):
        if modality == "text" and not encode_text:
            vectors[modality], sources[modality] = lines.spoken_lines(corpus), dict(lines.SOURCE)
        elif modality in corpus.vectors and modality not in named:
            vectors[modality], sources[modality] = corpus.vectors[modality], {"kind": "given"}
            if names := corpus.vector_names.get(modality):
                sources[modality]["columns"] = names
        elif has_raw(corpus, modality):
            spec = named[modality] if modality in named else _default_spec(corpus, modality)
            jobs[modality] = create_extractor(modality, spec, device, past_only)
            sources[modality] = describe(jobs[modality])
        elif modality in corpus.vectors:
            raise InputError(
                f"an extractor is named for {modality}, but the data holds only ready-made "
                "vectors; add the raw input, or drop the extractor to use those vectors"
            )
        else:
            vectors[modality], sources[modality] = all_missing(len(corpus), 1), {"kind": "absent"}

    vectors, problems = complete(corpus, vectors, jobs, store, allow_missing)
    for modality, source in sources.items():
        if source != lines.SOURCE:
            source["width"] = int(vectors[modality].shape[1])
    return Features({modality: vectors[modality] for modality in sources}, sources, problems)


def widths(sources: Mapping[str, Mapping[str, Any]]) -> dict[str, int]:
    """The width of each modality of `Features.sources` that comes as vectors."""
    return {name: source["width"] for name, source in sources.items() if "width" in source}


def check_extractable(names: Iterable[str]) -> None:
    """Refuse an extractor for a modality that has no raw input."""
    for name in in_order(names):
        if name not in MODALITIES:
            raise InputError(
                f"{name!r} is not a modality that has an extractor; use {', '.join(MODALITIES)}, "
                f"or give its features as vectors (--vectors {name}=FILE)"
            )


def complete(
    corpus: Corpus,
    ready: Mapping[str, Vectors],
    jobs: Mapping[str, Extractor],
    store: Path | None,
    allow_missing: bool,
    allow_empty: bool = False,
    predicting: bool = False,
) -> tuple[dict[str, Vectors], list[Problem]]:
    """Add the vectors of `jobs` to those that are `ready`, and check that turns have them.

    When `predicting`, the modalities are the run's, and the store is only a convenience.
    """
    folder = Path(store) if store else cache_dir() / "features"
    vectors = dict(ready)
    problems: list[Problem] = []
    usable = allow_empty
    for modality in [*ready, *jobs]:  # those that cost nothing fail first
        found = []
        if modality in jobs:
            vectors[modality], causes = extract_cached(
                corpus, modality, jobs[modality], folder, must_store=not predicting
            )
            found = [Problem(corpus.place(row), modality, causes[row]) for row in sorted(causes)]
        if _any_present(vectors[modality]):
            usable = True
        elif not allow_missing:
            why = "".join(f" ({listed}: {cause})" for cause, _, listed in _by_cause(found))
            leave_out = "" if predicting else "leave it out of `modalities` (--modalities), "
            raise InputError(
                f"no turn has {modality}{why}; supply it, {leave_out}"
                "or go on without it with allow_missing (--allow-missing)"
            )
        else:
            log.log(logging.DEBUG if allow_empty else logging.INFO, "No turn has %s", modality)
        for cause, count, listed in _by_cause(found):
            log.warning(
                "%d of %d turns lack %s, %s: %s", count, len(corpus), modality, cause, listed
            )
        problems += found
    if not usable:
        raise InputError("no turn has text, audio or visual features to use; supply at least one")
    return vectors, problems


def _default_spec(corpus: Corpus, modality: str) -> Spec:
    if modality in corpus.extractors:
        return corpus.extractors[modality]
    return default_encoder(corpus.turns["text"].tolist()) if modality == "text" else {}


def _any_present(vectors: Vectors) -> bool:
    length = vectors.shape[0]
    blocks = (np.arange(s, min(s + _ROWS_A_SCAN, length)) for s in range(0, length, _ROWS_A_SCAN))
    return any(lines.is_present(vectors[rows]).any() for rows in blocks)


def _by_cause(problems: Sequence[Problem]) -> Iterator[tuple[str, int, str]]:
    """Each cause, how many turns have it, and the first of their places."""
    groups = defaultdict(list)
    for problem in problems:
        groups[problem.cause].append(problem.place)
    for cause, places in groups.items():
        listed = "; ".join(places[:_PLACES_LOGGED])
        if len(places) > _PLACES_LOGGED:
            listed += f"; and {len(places) - _PLACES_LOGGED} more"
        yield cause, len(places), listed
