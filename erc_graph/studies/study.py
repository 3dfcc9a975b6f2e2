"""What a study is: variants to compare, and whatever it adds to the usual tables and plot."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

from erc_graph.studies.plan import Job, Planner, Variant
from erc_graph.studies.plots import draw_rows
from erc_graph.studies.published import published
from erc_graph.studies.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Study:
    """Most studies need only `variants`. `group` and `trials` are as given to `run_study`."""

    name: str
    planner: Planner
    results: Results
    group: str | None
    trials: int

    adaptive = False
    """Whether further jobs follow from the results, so that `explore` must run."""

    @property
    def modalities(self) -> list[str]:
        return list(self.planner.data.sources)

    def variants(self) -> list[Variant]:
        raise NotImplementedError

    @cached_property
    def jobs(self) -> list[Job]:
        return self.plan()

    def plan(self) -> list[Job]:
        """The jobs that are known beforehand."""
        self.planner.check_options(self.name, variants := self.variants())
        return [job for variant in variants for job in self.planner.jobs(self.name, variant)]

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

    def sheets(self) -> dict[str, pd.DataFrame]:
        """More tables, by the ending of their file's name."""
        return {}

    def draw(self, figure: "Figure", summary: pd.DataFrame, runs: pd.DataFrame) -> None:
        draw_rows(figure, summary, runs)
