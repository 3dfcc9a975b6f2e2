"""From variants and seeds to jobs, each named by everything that decides its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from lightning.pytorch.utilities.seed import isolate_rng

import erc_graph
from erc_graph.config import Config, combine
from erc_graph.data import PreparedData
from erc_graph.data.fingerprint import deciding_settings, digest, fingerprint
from erc_graph.errors import InputError
from erc_graph.models import model_class
from erc_graph.runs.network import build_model


@dataclass(frozen=True)
class Variant:
    """A row of a study's table.

    Attributes:
        settings: Laid over the user's settings.
        reference: The variant that it is tested against.
        line: In a sweep, the curve that it belongs to.
        x: Its place on that curve.
        fit: For a row that is no network: gives its scores by split, whatever the seed.
    """

    name: str
    reference: str
    settings: dict[str, Any] = field(default_factory=dict)
    line: str | None = None
    x: int | None = None
    fit: Callable[[PreparedData], dict[str, Any]] | None = None


@dataclass(frozen=True)
class Job:
    """One run of one variant.

    Attributes:
        identity: The data's fingerprint and every setting, defaults included.
        splits: The dialogues of any split that this run narrows.
    """

    study: str
    variant: Variant
    config: Config
    identity: dict[str, Any]
    splits: dict[str, list[int]]

    @cached_property
    def key(self) -> str:
        return digest([self.identity, self.splits])

    def narrow(self, data: PreparedData) -> PreparedData:
        """The data as this run sees it."""
        splits = {name: np.array(chosen, dtype=np.int64) for name, chosen in self.splits.items()}
        return replace(data.under(self.config), splits=data.splits | splits)


class Planner:
    """Makes the jobs of variants on one data set, under the settings that the user gave."""

    def __init__(self, data: PreparedData, given: Config, seeds: int) -> None:
        self.data, self.given = data, given
        self.seeds = range(given.seed, given.seed + seeds)
        self.fingerprint = fingerprint(data)

    def jobs(self, study: str, variant: Variant, **splits: list[int]) -> list[Job]:
        """A job for each seed. Building the model here makes a mistyped option fail at once."""
        given = self._given(variant)
        data = self.data.under(given)
        config = data.resolve(given)
        with isolate_rng(include_cuda=False):
            build_model(config, dict.fromkeys(data.sources, 8) | data.in_channels, 2, None)
        settings = deciding_settings(config, data.roles)
        settings["model_options"]["topicdiff"] = settings.pop("topicdiff")
        jobs = []
        for seed in self.seeds:
            # Without a seed, one run serves them all.
            keyed = {"model": variant.name} if variant.fit else settings | {"seed": seed}
            identity = {
                "data": self.fingerprint,
                "version": erc_graph.__version__,
                "settings": keyed | {"modalities": list(data.sources)},
            }
            seeded = combine(config, {"seed": seed, "progress": False})
            jobs.append(Job(study, variant, seeded, identity, splits))
        return jobs

    def check_options(self, study: str, variants: Sequence[Variant]) -> None:
        """Refuse a model option that would reach no model of a study."""
        models = {variant.settings.get("model", self.given.model) for variant in variants}
        known = {option for model in models for option in options_of(model)}
        if unused := sorted(self.given.model_options.keys() - known):
            raise InputError(
                f"no model of the {study} study has the option {unused[0]!r}; "
                f"choose from {', '.join(sorted(known))}"
            )

    def _given(self, variant: Variant) -> Config:
        """The user's settings under the variant's, less the options that its model lacks."""
        taken = options_of(variant.settings.get("model", self.given.model))
        options = {k: v for k, v in self.given.model_options.items() if k in taken}
        # Every row is scored on the one validation split.
        given = {"cross_validate": False} | self.given.given | {"model_options": options}
        return combine(given, variant.settings)


def options_of(model: str) -> list[str]:
    return list(model_class(model).default_options().keys() - {"num_roles"})
