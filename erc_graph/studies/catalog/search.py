"""Optuna's search for settings. The test split is taken out of the data before any trial trains.

The sampler is seeded and trials come in rounds of a fixed size, so the search is a function of the
finished runs. Resuming, or joining in from another process, is replaying it: no database is needed.
"""

import statistics
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import yaml

from erc_graph.config import Config, Trait, combine
from erc_graph.errors import InputError
from erc_graph.features import Extractor
from erc_graph.studies.plan import Job, Variant, options_of
from erc_graph.studies.study import Study
from erc_graph.targets.base import title

try:
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution
except ImportError:
    raise InputError("the search study needs Optuna; run: pip install optuna") from None

ROUND = 8
START = "start"

_SPACE = {
    "learning_rate": FloatDistribution(5e-5, 3e-3, log=True),
    "weight_decay": FloatDistribution(1e-6, 1e-2, log=True),
    "batch_size": CategoricalDistribution([8, 16, 32]),
    "focal_gamma": CategoricalDistribution([0.0, 1.0, 2.0]),
    "modality_dropout": CategoricalDistribution([0.0, 0.1, 0.3]),
    "model_options.dropout": CategoricalDistribution([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]),
    "model_options.num_layers": CategoricalDistribution([1, 2, 4, 8]),
    "topicdiff.num_topics": CategoricalDistribution([10, 20, 40]),
    "topicdiff.vae_lr": FloatDistribution(3e-5, 3e-3, log=True),
    "topicdiff.score_lr": FloatDistribution(1e-5, 3e-3, log=True),
}


class Search(Study):
    """The user's own settings, then `trials` others, each scored by its mean over the seeds."""

    adaptive = True

    def plan(self) -> list[Job]:
        self.planner.check_options(self.name, [Variant(START, START)])
        return []

    def explore(self, finish: Callable[[Sequence[Job]], None]) -> None:
        self._search(finish)

    def conclude(self) -> list[Job]:
        return self._search()

    def columns(self, job: Job) -> dict[str, Any]:
        return pd.json_normalize(job.variant.settings).to_dict("index").get(0, {})

    def _search(self, finish: Callable[[Sequence[Job]], None] | None = None) -> list[Job]:
        """Search, with `finish` to train each round; without it, go as far as finished runs do."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=ROUND, seed=self.planner.given.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        space = {name: values for name, values in _SPACE.items() if self._is_open(name)}
        jobs = self._trial_jobs(START, {})
        for first in range(0, self.trials, ROUND):
            trials = [study.ask(space) for _ in range(min(ROUND, self.trials - first))]
            runs = [self._trial_jobs(f"trial-{t.number + 1}", t.params) for t in trials]
            jobs += [job for seeds in runs for job in seeds]
            if finish:
                finish(jobs)
            for trial, seeds in zip(trials, runs, strict=True):
                if (score := self._score(seeds)) is None:
                    return jobs
                study.tell(trial, score)
        return jobs

    def files(self) -> dict[str, str]:
        """The given settings and the best finished trial's, for `--config`."""
        jobs = self._search()
        variants = {job.variant.name: job.variant for job in jobs}
        scores = {
            name: self._score([job for job in jobs if job.variant.name == name]) or 0.0
            for name in variants
        }
        best = max(scores, key=scores.__getitem__)
        if not scores[best]:
            return {}
        config = combine(self.planner.given, variants[best].settings)
        unstated = {m: True for m, e in config.extractors.items() if isinstance(e, Extractor)}
        left_out: Any = dict.fromkeys(Config.having(Trait.LOCAL), True) | {"extractors": unstated}
        settings = config.model_dump(mode="json", exclude_unset=True, exclude=left_out)
        heading = f"# {best}: mean validation {title(jobs[0].config.monitor)} {scores[best]:.4g}\n"
        return {"-best.yaml": heading + yaml.safe_dump(settings)}

    def _is_open(self, name: str) -> bool:
        """Whether a setting applies to the model, and the user has not fixed it."""
        given, (section, _, option) = self.planner.given, name.rpartition(".")
        if section == "model_options":
            return option in options_of(given.model) and option not in given.model_options
        if section == "topicdiff":
            return (
                option not in given.topicdiff
                if isinstance(given.topicdiff, dict)
                else given.topicdiff
            )
        return name not in given.given and (name, given.task) != ("focal_gamma", "regression")

    def _trial_jobs(self, name: str, parameters: dict[str, Any]) -> list[Job]:
        settings: dict[str, Any] = {}
        for key, value in parameters.items():
            section, _, option = key.rpartition(".")
            # Rounded, so that machines whose last digits differ agree on the run.
            value = float(f"{value:.2g}") if isinstance(value, float) else value
            (settings.setdefault(section, {}) if section else settings)[option] = value
        return self.planner.jobs(
            self.name, Variant(name, self.reference or START, settings), test=[]
        )

    def _score(self, jobs: Sequence[Job]) -> float | None:
        """A diverged run counts as 0; a trial with a run to come has no score."""
        records = [record for job in jobs if (record := self.results.read(job.key))]
        if len(records) < len(jobs):
            return None
        score = jobs[0].config.monitor
        return statistics.mean(0.0 if "diverged" in r else r["val"][score] for r in records)


STUDY = Search
