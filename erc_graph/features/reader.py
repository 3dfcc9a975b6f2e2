"""Features for a trained run: made as they were in training, or refused."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from erc_graph.errors import InputError
from erc_graph.features import lines
from erc_graph.features.cached import all_missing
from erc_graph.features.extract import Features, check_extractable, complete
from erc_graph.features.extractor import Extractor
from erc_graph.features.inputs import has_raw
from erc_graph.features.language import languages, reads_only_english
from erc_graph.features.registry import Spec, create_extractor, describe, identity
from erc_graph.io.corpus import Corpus, Vectors
from erc_graph.io.vectors import in_column_order

log = logging.getLogger(__name__)

_PASSAGES_CHECKED = 40  # enough for a warning, which must not slow a fast run

# What it means when a record lacks these settings.
_UNRECORDED: dict[str, dict[str, Any]] = {
    "context-encoder": {"precision": "float32"},
    "face-encoder": {"fast": False},
}


class FeatureReader:
    """Repeats a recorded extraction on new corpora, keeping the models loaded between calls.

    Args:
        sources: `Features.sources` of the training data.
        extractors: Stand-ins by modality, which must match the record: your own `Extractor`,
            since no code is imported by name, or an encoder folder that has moved.
        store: The folder that keeps extracted vectors; by default in the user's cache.
        device: Where pretrained encoders run.
        text_encoder: The name of the model's own, if it has one.
    """

    def __init__(
        self,
        sources: Mapping[str, Mapping[str, Any]],
        *,
        extractors: Mapping[str, Spec] | None = None,
        store: Path | None = None,
        device: str = "cpu",
        text_encoder: str = "",
    ) -> None:
        named = dict(extractors or {})
        check_extractable(named)
        self.sources = {modality: dict(source) for modality, source in sources.items()}
        self.store = store
        self.text_encoder = text_encoder or str(
            sources.get("text", {}).get("settings", {}).get("model", "")
        )
        self._unreadable: set[str] = set()
        self.extractors = {
            modality: _rebuild(modality, source, named.pop(modality, None), device)
            for modality, source in sources.items()
            if source["kind"] not in ("given", "absent", "lines")
        }
        for modality in named:
            raise InputError(f"the run extracted no {modality} features; drop that extractor")

    def __call__(
        self, corpus: Corpus, allow_missing: bool = False, allow_empty: bool = False
    ) -> Features:
        """The features of `corpus`.

        `allow_missing` accepts a modality that no turn has, and `allow_empty` that all are such.
        """
        self.check_language(list(corpus.turns.get("text", ())))
        ready: dict[str, Vectors] = {}
        jobs: dict[str, Extractor] = {}
        unseen: dict[str, Vectors] = {}
        for modality, source in self.sources.items():
            if source == lines.SOURCE:
                ready[modality] = lines.spoken_lines(corpus)
                continue
            extractor, raw = self.extractors.get(modality), has_raw(corpus, modality)
            nothing = all_missing(len(corpus), source["width"])
            if source["kind"] == "absent":  # the model never learnt to use it
                unseen[modality] = nothing
            elif extractor and raw:
                jobs[modality] = extractor
            elif extractor and modality in corpus.vectors:
                raise InputError(
                    f"the data brings its own {modality} vectors, but the run was trained on those "
                    f"of {_summary(source)}; supply the raw {modality} input instead"
                )
            elif raw and modality not in corpus.vectors:
                raise InputError(
                    f"the run was trained on {modality} vectors that came with its data, and "
                    f"cannot make them from raw input; supply {source['width']}-wide vectors made "
                    "the same way, or train on the raw input"
                )
            else:
                ready[modality] = in_column_order(
                    corpus.vectors.get(modality, nothing),
                    corpus.vector_names.get(modality, []),
                    source.get("columns", []),
                    f"the table of {modality} features",
                )

        self._check_widths(ready)
        vectors, problems = complete(
            corpus, ready, jobs, self.store, allow_missing, allow_empty, predicting=True
        )
        self._check_widths(vectors)
        vectors |= unseen
        return Features({m: vectors[m] for m in self.sources}, self.sources, problems)

    def check_language(self, texts: Sequence[str]) -> None:
        """Say so, once for each, if the texts are in a language that the encoder cannot read."""
        if reads_only_english(self.text_encoder):
            for code in sorted(
                set(languages(texts, _PASSAGES_CHECKED)) - {"en"} - self._unreadable
            ):
                self._unreadable.add(code)
                log.warning(
                    "Some text is in the language %r, and this run's encoder, %s, reads only "
                    "English: its labels there are guesses. Train a run on text in that language",
                    code,
                    self.text_encoder,
                )

    def _check_widths(self, vectors: Mapping[str, Vectors]) -> None:
        for modality, rows in vectors.items():
            if (width := self.sources[modality].get("width")) and rows.shape[1] != width:
                raise InputError(
                    f"the {modality} features are {rows.shape[1]} wide, but the run was trained "
                    f"on {width}; supply features made the same way, or train again"
                )


def _rebuild(modality: str, source: Mapping[str, Any], spec: Spec | None, device: str) -> Extractor:
    if source["kind"] == "custom" and not isinstance(spec, Extractor):
        raise InputError(
            f"the run's {modality} features came from your own {_summary(source)}; "
            f"pass it again as extractors={{{modality!r}: ...}}"
        )
    recorded = {"kind": source["kind"], **_UNRECORDED.get(source["kind"], {}), **source["settings"]}
    if spec is None:
        return create_extractor(modality, recorded, device)
    if isinstance(spec, str | Path) and "revision" in recorded and Path(spec).is_dir():
        spec = {**recorded, "model": spec, "revision": None}
    elif isinstance(spec, str) and spec == recorded.get("model"):
        spec = recorded  # a name alone does not say how it was read
    extractor = create_extractor(modality, spec, device)
    if identity(found := describe(extractor)) != identity(source):
        raise InputError(
            f"the run's {modality} features came from {_summary(source)}, "
            f"not {_summary(found)}; use the same extractor, or train again"
        )
    return extractor


def _summary(source: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{name}={value!r}" for name, value in source["settings"].items())
    return f"{source.get('name', source['kind'])}({settings})"
