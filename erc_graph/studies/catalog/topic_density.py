"""Training sets of one size that draw on fewer or more groups, as in TopicDiff's Figure 3."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from erc_graph.data import PreparedData
from erc_graph.errors import InputError
from erc_graph.studies.catalog.topicdiff import topic_variants
from erc_graph.studies.plan import Job, Variant
from erc_graph.studies.plots import draw_curves
from erc_graph.studies.study import Study
from erc_graph.targets.base import title

# The paper draws 5000 utterances from 20, 27, 34, 41, 48 and 56 series.
MAX_TURNS, LEAST_SHARE, LEVELS = 5000, 20 / 56, 6

_USUAL_COLUMNS = ("series", "topic", "season")


class Groups:
    """The training dialogues, grouped by the value that a column has at their first turn."""

    def __init__(self, data: PreparedData, column: str | None) -> None:
        corpus, self.dialogues = data.corpus, data.splits["train"]
        columns = {str(name).casefold(): name for name in corpus.table}
        wanted = [column.casefold()] if column else _USUAL_COLUMNS
        found = next((columns[name] for name in wanted if name in columns), None)
        if found is None:
            raise InputError(
                f"topic-density found no column {' or '.join(map(repr, wanted))} to group "
                f"dialogues by; name one of {', '.join(map(str, corpus.table))} with --group"
            )
        values = corpus.table[found].iloc[corpus.order[corpus.ptr[self.dialogues]]]
        self.group, names = pd.factorize(values.astype(str), sort=True, use_na_sentinel=False)
        if len(names) < 2:
            raise InputError(f"column {found!r} has one value in training; choose another --group")
        self.lengths = data.dialogues.lengths(self.dialogues)
        counts = np.linspace(LEAST_SHARE * len(names), len(names), LEVELS).round().astype(int)
        self.counts: list[int] = np.unique(counts).tolist()

    def draw(self, count: int, seed: int) -> list[int]:
        """Dialogues from `count` groups in rotation, with as many turns as at any other count."""
        random = np.random.default_rng(seed)
        rank = random.permutation(self.counts[-1])[self.group]
        budget = min(MAX_TURNS, self.lengths[rank < self.counts[0]].sum())
        pool = random.permutation(len(rank))
        pool = pool[rank[pool] < count]
        rounds = pd.Series(pool).groupby(rank[pool]).cumcount().to_numpy()
        pool = pool[np.argsort(rounds, kind="stable")]
        taken = pool[: np.searchsorted(self.lengths[pool].cumsum(), budget) + 1]
        return sorted(self.dialogues[taken].tolist())


class TopicDensity(Study):
    @cached_property
    def groups(self) -> Groups:
        return Groups(self.planner.data, self.group)

    def variants(self) -> list[Variant]:
        return [
            replace(v, name=f"{v.name}-{count}", reference=f"none-{count}", line=v.name, x=count)
            for count in self.groups.counts
            for v in topic_variants(self.modalities)
            if v.name not in ("no-diffusion", "pooled")
        ]

    def plan(self) -> list[Job]:
        return [
            replace(
                job, splits={"train": self.groups.draw(int(job.variant.x or 0), job.config.seed)}
            )
            for job in super().plan()
        ]

    def draw(self, figure: Any, summary: pd.DataFrame, runs: pd.DataFrame) -> None:
        figure.set_size_inches(7.5, 4.5)
        axes, metric = figure.subplots(), self.metric(summary)
        draw_curves(axes, summary, metric, spread=0.01 * np.ptp(summary["x"]))
        axes.set(xlabel="groups in a training set of fixed size", ylabel=title(metric))


STUDY = TopicDensity
