"""Working through a queue of jobs that other processes may be working through too."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch
from filelock import Timeout

from erc_graph.config import Config
from erc_graph.data import PreparedData
from erc_graph.data.answers import Answers
from erc_graph.data.folds import each_fold
from erc_graph.errors import DivergedError
from erc_graph.logs import muted
from erc_graph.models import MMGCN
from erc_graph.studies.cost import hardware
from erc_graph.studies.plan import Job, Outcome
from erc_graph.studies.results import Record, Results
from erc_graph.studies.smoothing import layer_distances
from erc_graph.targets.base import title
from erc_graph.training.pipeline import train_resolved

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """Trains jobs on one device."""

    results: Results
    device: torch.device

    def finish(self, jobs: Sequence[Job]) -> None:
        """Return once every job has a record, whoever wrote it. Earlier seeds go first."""
        queue = sorted(jobs, key=lambda job: job.config.seed)
        # First take what is free; then wait for the rest, and take over from any holder that dies.
        for blocking in (False, True):
            for job in queue:
                if self.results.read(job.key) is None:
                    with suppress(Timeout), self.results.lock(job.key).acquire(blocking=blocking):
                        if self.results.read(job.key) is None:
                            self.results.write(job.key, self._run(job))

    def _run(self, job: Job) -> Record:
        start, target = time.perf_counter(), job.data.target
        try:
            with muted("erc_graph.training", "erc_graph.data", "erc_graph.features"):
                record, answers = self._outcome(job)
            self.results.write_answers(job.key, answers)
            record |= {"val": None, "test": None}
            record |= {
                part: a.scores(target, part.rpartition("/")[2]) for part, a in answers.items()
            }
            score = job.config.monitor
            outcome = f"val {title(score)} {record['val'][score]:.{target.digits}f}"
        except DivergedError as error:
            record = {"diverged": (outcome := str(error))}
        seconds = time.perf_counter() - start
        name = f"{job.study} {job.variant.name}, seed {job.config.seed}"
        logger.info("%s: %s (%.0f s)", name, outcome, seconds)
        device = hardware(torch.device("cpu") if job.variant.fit else self.device)
        return job.identity | record | {"device": device, "wall_seconds": seconds}

    def _outcome(self, job: Job) -> Outcome:
        """With folds, the answers of them all, and the rest of the first."""
        config, fit = job.config.model_copy(update={"device": str(self.device)}), job.variant.fit
        folds = (fold for _, fold in each_fold(job.data, config)) if config.folds else [job.data]
        records, answers = zip(
            *(fit(d) if fit else _train(job, d, config) for d in map(job.narrow, folds)),
            strict=True,
        )
        return records[0], {part: Answers.joined([a[part] for a in answers]) for part in answers[0]}


def _train(job: Job, data: PreparedData, config: Config) -> Outcome:
    trained, answers = train_resolved(data, config)
    record = {"best_epoch": trained.metrics["best_epoch"], "last_epoch": trained.history[-1]}
    # Whichever study trains it, since `depth` may come to share the run.
    if isinstance(trained.model, MMGCN):
        record["layer_distances"] = layer_distances(trained.model, data, config)
    probe = job.variant.probe
    return record, answers["run"] | (probe(trained, data) if probe else {})
