"""The several layers of text features that some pickles have, for a model that takes them all."""

from dataclasses import dataclass, replace

import numpy as np

from erc_graph.config import CUSTOM, Config
from erc_graph.errors import InputError
from erc_graph.io.corpus import Corpus, Vectors
from erc_graph.models import model_entry


def count_text_layers(corpus: Corpus, config: Config) -> int:
    """How many of the corpus's a run with these settings reads."""
    if not corpus.text_layers or config.finetune or "text" in config.extractors:
        return 1
    if config.model == CUSTOM or "text_layers" not in model_entry(config.model).options:
        return 1
    count = config.model_options.get("text_layers", most := len(corpus.text_layers))
    if not (isinstance(count, int) and 1 <= count <= most):
        raise InputError(f"text_layers is {count!r}, and the data has {most}; give 1 to {most}")
    return count


def with_text_layers(corpus: Corpus, config: Config) -> Corpus:
    """The corpus, with those layers side by side as its text features."""
    if (count := count_text_layers(corpus, config)) == 1:
        return corpus
    return replace(corpus, vectors=corpus.vectors | {"text": _Joined(corpus.text_layers[:count])})


@dataclass(frozen=True)
class _Joined:
    parts: tuple[Vectors, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.parts[0].shape[0], sum(part.shape[1] for part in self.parts)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([part[rows] for part in self.parts])
