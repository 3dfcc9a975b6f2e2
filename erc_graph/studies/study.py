"""What a study is: variants to compare, and whatever it adds to the usual tables and plot."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

from erc_graph.errors import InputError
from erc_graph.studies.corpora import customary_score
from erc_graph.studies.plan import Job, Planner, Variant
from erc_graph.studies.plots import draw_rows
from erc_graph.studies.published import published
from erc_graph.studies.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


@dataclass
class Study:
    """A study of one corpus. Most need only `variants`.

    `group`, `trials` and `reference` are as given to `run_study`.
    """

    name: str
    planner: Planner
    results: Results
    group: str | None
    trials: int
    reference: str | None
    left_out: dict[str, str] = field(default_factory=dict, init=False)
    """The optional variants that cannot follow the settings, and why."""

    adaptive = False
    """Whether further jobs follow from the results, so that `explore` must run."""

    @property
    def modalities(self) -> list[str]:
        return list(self.planner.data.sources)

    @cached_property
    def customary(self) -> str:
        data = self.planner.data
        return customary_score(self.planner.name, data, data.resolve(self.planner.given))

    def metric(self, summary: pd.DataFrame) -> str:
        """The column that a plot shows."""
        return f"{'test' if f'test_{self.customary}' in summary else 'val'}_{self.customary}"

    def variants(self) -> list[Variant]:
        raise NotImplementedError

    @cached_property
    def jobs(self) -> list[Job]:
        return self.plan()

    def plan(self) -> list[Job]:
        """The jobs that are known beforehand."""
        self.planner.check_options(self.name, variants := self.variants())
        if self.reference not in (None, *(names := [variant.name for variant in variants])):
            raise InputError(
                f"reference: no variant {self.reference!r}; there are {', '.join(names)}"
            )
        jobs = []
        for variant in variants:
            variant = replace(variant, reference=self.reference or variant.reference)
            try:
                jobs += self.planner.jobs(self.name, variant)
            except InputError as error:
                if not variant.optional or variant.name == variant.reference:
                    raise InputError(f"{variant.name}: {error}") from None
                logger.warning("%s leaves out %s: %s", self.name, variant.name, error)
                self.left_out[variant.name] = str(error)
        return jobs

    def explore(self, finish: Callable[[Sequence[Job]], None]) -> None:
        """In each worker, after `jobs`: choose more of them, and `finish` those."""

    def measure(self, trained: list[Job], device: torch.device) -> None:
        """Once no worker runs."""

    def conclude(self) -> list[Job]:
        """The jobs to report."""
        return self.jobs

    def published(self, job: Job) -> float | None:
        return published(job.variant.name, self.planner.data.corpus, job.config)

    def columns(self, job: Job) -> dict[str, Any]:
        """More for the summary's row of this job's variant."""
        return {}

    def files(self) -> dict[str, str]:
        """More texts, by the ending of their file's name."""
        return {}

    def draw(self, figure: Figure, summary: pd.DataFrame, runs: pd.DataFrame) -> None:
        metric = self.metric(summary)
        other = next(name for name in self.planner.data.target.shown if name != self.customary)
        draw_rows(figure, summary, runs, metric, metric.replace(self.customary, other))
