"""The time and memory of a training step, measured while no worker runs."""

import gc
import os
import statistics
import time
from collections.abc import Callable, Sequence
from itertools import accumulate, islice

import torch
from lightning.pytorch.utilities.seed import isolate_rng

from erc_graph.data import PreparedData
from erc_graph.data.batches import epoch_batches
from erc_graph.data.fingerprint import digest
from erc_graph.graph import DialogueGraph
from erc_graph.runs.encoder import load_pretrained
from erc_graph.runs.network import build_model
from erc_graph.studies.plan import Job
from erc_graph.studies.results import Record, Results
from erc_graph.training.task import Task

BATCHES, ROUNDS = 8, 3


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or "CPU"
    return f"{name} (threads: {torch.get_num_threads()})"


def cost_key(job: Job) -> str:
    return digest(["cost", job.key])


def measure_costs(jobs: Sequence[Job], device: torch.device, results: Results) -> None:
    """Measure each job that has no figures from this hardware yet."""
    with results.lock("costs"), isolate_rng(include_cuda=device.type == "cuda"):
        for job in jobs:
            known = results.read(cost_key(job))
            if not known or known["timed_on"] != hardware(device):
                results.write(cost_key(job), _step_cost(job, job.narrow(job.data), device))


def _step_cost(job: Job, data: PreparedData, device: torch.device) -> Record:
    config = job.config
    batches = [batch.to(device) for batch in islice(epoch_batches(data, config, 0), BATCHES)]

    def new_stepper() -> Callable[[Sequence[DialogueGraph]], float]:
        encoder = load_pretrained(config, data.corpus)[0] if config.finetune else None
        model = build_model(config, data.in_channels, data.target.width, None, encoder, data.roles)
        task = Task(model, data, config).to(device)
        optimizer = task.configure_optimizers()

        def seconds_a_step(batches: Sequence[DialogueGraph]) -> float:
            start = time.perf_counter()
            for batch in batches:
                optimizer.zero_grad()
                with torch.autocast(device.type, torch.bfloat16, config.precision == "bf16"):
                    loss = task.training_step(batch)
                loss.backward()
                optimizer.step()
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            return (time.perf_counter() - start) / len(batches)

        return seconds_a_step

    step = new_stepper()
    step(batches)  # compiles kernels and captures graphs
    seconds = statistics.median(step(batches) for _ in range(ROUNDS))
    # Adam's state exists only from the second step on.
    peak = _peak_bytes(lambda: new_stepper()(batches[:1] * 2), device)
    return {"step_ms": 1e3 * seconds, "step_mb": peak / 1e6, "timed_on": hardware(device)}


def _peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    """The most that `work` holds in tensors at one time."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or the profiler announces each start and stop
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))
