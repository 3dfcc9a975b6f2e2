"""A study of the user's own: any variants, each a name and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from erc_graph.config import Config, ConfigLike, combine
from erc_graph.config.parsing import parse_value
from erc_graph.errors import InputError
from erc_graph.io.text import read_text
from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study

_EXAMPLE = "such as `shallow: {model_options: {num_layers: 1}}`"


@dataclass
class Named(Study):
    """The first variant is the reference."""

    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def variants(self) -> list[Variant]:
        first = next(iter(self.settings))
        return [Variant(name, first, settings) for name, settings in self.settings.items()]


def read_variants(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return checked_variants(parse_value(read_text(path)))
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def checked_variants(variants: Mapping[Any, ConfigLike]) -> dict[str, dict[str, Any]]:
    if not (isinstance(variants, Mapping) and variants):
        raise InputError(f"a study maps each variant's name to its settings, {_EXAMPLE}")
    checked = {}
    for key, settings in variants.items():
        if isinstance(key, bool) or key is None:
            raise InputError(
                f"a variant is named {key}; put quotes around on, off, yes, no and null"
            )
        if not isinstance(settings, Mapping | Config | None):
            raise InputError(f"variant {key!r} needs a mapping of settings, {_EXAMPLE}")
        given = (
            settings.given
            if isinstance(settings, Config)
            else {str(k): v for k, v in (settings or {}).items()}
        )
        if fixed := given.keys() & {"task", "seed"}:
            raise InputError(f"variant {key!r}: {min(fixed)} is the same for a whole study")
        try:
            checked[str(key)] = combine(given).given
        except InputError as error:
            raise InputError(f"variant {key!r}: {error}") from None
    return checked
