"""Working through a queue of jobs that other processes may be working through too."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import torch
from filelock import Timeout

from erc_graph.data import PreparedData
from erc_graph.errors import DivergedError
from erc_graph.models import MMGCN
from erc_graph.studies.cost import hardware
from erc_graph.studies.plan import Job
from erc_graph.studies.results import Record, Results
from erc_graph.studies.smoothing import layer_distances
from erc_graph.training.pipeline import train_resolved

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runner:
    """Trains jobs on one device."""

    data: PreparedData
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
        start, data = time.perf_counter(), job.narrow(self.data)
        if job.variant.fit:
            record, device = job.variant.fit(data), torch.device("cpu")
        else:
            record, device = self._train(job, data), self.device
        seconds = time.perf_counter() - start
        outcome = record.get("diverged") or f"val weighted F1 {record['val']['weighted_f1']:.2f}"
        name = f"{job.study} {job.variant.name}, seed {job.config.seed}"
        logger.info("%s: %s (%.0f s)", name, outcome, seconds)
        return job.identity | record | {"device": hardware(device), "wall_seconds": seconds}

    def _train(self, job: Job, data: PreparedData) -> Record:
        try:
            with _quiet_training():
                trained = train_resolved(
                    data, job.config.model_copy(update={"device": str(self.device)})
                )
        except DivergedError as error:
            return {"diverged": str(error)}
        record = {name: trained.metrics[name] for name in ("val", "test", "best_epoch")}
        record["last_epoch"] = trained.history[-1]
        # Whichever study trains it, since `depth` may come to share the run.
        if isinstance(trained.model, MMGCN):
            record["layer_distances"] = layer_distances(trained.model, data, job.config)
        return record


@contextmanager
def _quiet_training() -> Iterator[None]:
    log = logging.getLogger("erc_graph.training")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
