"""From variants and seeds to jobs, each named by everything that decides its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from lightning.pytorch.utilities.seed import isolate_rng
from torch.nn import Module

import erc_graph
from erc_graph.config import CUSTOM, Config, Trait, combine
from erc_graph.data import PreparedData, prepare
from erc_graph.data.answers import Answers
from erc_graph.data.fingerprint import deciding_settings, digest, fingerprint
from erc_graph.data.folds import assign_folds
from erc_graph.errors import InputError
from erc_graph.models import model_entry
from erc_graph.runs import Predictor
from erc_graph.runs.network import build_model
from erc_graph.studies.own_code import code_digest

FROZEN = {"finetune": False, "fast": False}
"""The settings of a variant that has no use for an encoder that trains."""

# What a run's record has beside its scores, and its answers by split.
Outcome = tuple[dict[str, Any], dict[str, Answers]]


@dataclass(frozen=True)
class Variant:
    """A row of a study's table.

    Attributes:
        settings: Laid over the user's settings.
        reference: The variant that it is tested against.
        line: In a sweep, the curve that it belongs to.
        x: Its place on that curve.
        optional: Leave it out if it cannot follow the user's settings.
        fit: For a row that is no network: gives its outcome, whatever the seed.
        view: Changes the data that it gets.
        probe: Gives further answers of the trained model, each as `CONDITION/SPLIT`.
        condition: Those that this row shows. Rows that differ only in this share their runs.
    """

    name: str
    reference: str
    settings: dict[str, Any] = field(default_factory=dict)
    line: str | None = None
    x: float | None = None
    optional: bool = False
    fit: Callable[[PreparedData], Outcome] | None = None
    view: Callable[[PreparedData], PreparedData] | None = None
    probe: Callable[[Predictor, PreparedData], dict[str, Answers]] | None = None
    condition: str = ""

    def part(self, split: str) -> str:
        """The name of its scores and answers on a split."""
        return f"{self.condition}/{split}" if self.condition else split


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
    data: PreparedData = field(repr=False, compare=False)
    identity: dict[str, Any]
    splits: dict[str, list[int]]

    @cached_property
    def key(self) -> str:
        return digest([self.identity, self.splits])

    def narrow(self, data: PreparedData) -> PreparedData:
        """Its `data`, or a fold of that, as this run sees it."""
        require_validation(data)
        splits = {
            name: np.intersect1d(data.splits[name], np.array(chosen, dtype=np.int64))
            for name, chosen in self.splits.items()
        }
        data = replace(data, splits=data.splits | splits)
        return self.variant.view(data) if self.variant.view else data


class Planner:
    """Makes the jobs of variants on one corpus, under the settings that the user gave.

    Attributes:
        data: As those settings prepare it. A variant that needs other features gets its own.
    """

    def __init__(self, name: str, source: Any, given: Config, seeds: int) -> None:
        self.name, self.given, self._source = name, given, source
        self.seeds = range(given.seed, given.seed + seeds)
        if given.model == CUSTOM:
            raise InputError("a study takes a model of your own by name; see eg.register_model")
        self._prepared: list[tuple[PreparedData, str]] = []
        self.data = self._keep(
            source.under(given) if isinstance(source, PreparedData) else prepare(source, given)
        )

    def jobs(self, study: str, variant: Variant, **splits: list[int]) -> list[Job]:
        """A job for each seed. Building the model here makes a mistyped option fail at once."""
        given = self._given(variant)
        data, content = self._data_for(given)
        model = self._build(config := data.resolve(given), data)
        settings = deciding_settings(config, data.roles)
        settings["model_options"]["topicdiff"] = settings.pop("topicdiff")
        if not model_entry(config.model).is_ours:
            settings["code"] = code_digest(model_entry(config.model).build, model)
        further = {
            name: step.__name__ for name in ("view", "probe") if (step := getattr(variant, name))
        }
        if not config.folds:  # workers then need only the scaled features
            data = replace(data, corpus=replace(data.corpus, vectors={}, text_layers=()))
        jobs = []
        for seed in self.seeds:
            # Without a seed, one run serves them all.
            keyed = {"model": variant.name} if variant.fit else settings | {"seed": seed}
            identity = {
                "data": content,
                "version": erc_graph.__version__,
                "settings": keyed | further | {"modalities": list(data.sources)},
            }
            seeded = config.model_copy(update={"seed": seed, "progress": False})
            jobs.append(Job(study, variant, seeded, data, identity, splits))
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

    def _build(self, config: Config, data: PreparedData) -> Module:
        is_windowed = any(side is not None for side in config.window or ())
        if is_windowed and not model_entry(config.model).says("follows_window"):
            raise InputError(f"{config.model} cannot follow a window")
        widths = dict.fromkeys(data.sources, 8) | data.in_channels
        with isolate_rng(include_cuda=False):
            return build_model(config, widths, data.target.width, None)

    def _data_for(self, given: Config) -> tuple[PreparedData, str]:
        """The data for these settings, and the fingerprint of all that was prepared with it."""
        for data, content in self._prepared:
            if data.misfit(given) is None and data.has_text_for(given):
                return data.under(given), content
        source = self._source
        if isinstance(source, PreparedData):
            for name in sorted(Config.having(Trait.READING)):
                if getattr(given, name) != getattr(source.config, name):
                    raise InputError(f"{name} differs between variants; give the data unprepared")
            source = source.corpus
        return self._keep(prepare(source, given)), self._prepared[-1][1]

    def _keep(self, data: PreparedData) -> PreparedData:
        require_validation(data)
        content = fingerprint(data)
        if data.config.folds:
            content = digest([content, [rows.tolist() for rows in assign_folds(data).values()]])
        self._prepared.append((data, content))
        return data

    def _given(self, variant: Variant) -> Config:
        """The user's settings under the variant's, less the options that its model lacks."""
        taken = options_of(variant.settings.get("model", self.given.model))
        options = {k: v for k, v in self.given.model_options.items() if k in taken}
        # Every row is scored on the one validation split.
        given = {"cross_validate": False} | self.given.given | {"model_options": options}
        return combine(given, variant.settings)


def require_validation(data: PreparedData) -> None:
    if not len(data.splits["val"]):
        raise InputError(
            "a study needs validation data; mark some dialogues val, or give five different "
            "dialogues or more to train on and a val_fraction above 0"
        )


def options_of(model: str) -> list[str]:
    return list(model_entry(model).options.keys() - {"num_roles", "task"})
