"""What the tests of kills and of several processes run in their forks."""

import itertools
import os
import signal
import sys
from pathlib import Path

import torch

import erc_graph as eg
from erc_graph.nn import TopicDiff
from erc_graph.training import linear
from erc_graph.training.task import Task

PACKAGE = str(Path(eg.__file__).parent)


def outcome(predictor):
    """All of a run that does not depend on the clock."""
    return {
        "weights": {name: w.numpy() for name, w in predictor.model.state_dict().items()},
        "history": [record | {"seconds": 0} for record in predictor.history],
        "metrics": predictor.metrics,
    }


def train_until(moment, clock, table, out, settings):
    """Train, and die at that tick of the clock. If it never comes, return how many there were."""
    ticks = itertools.count()
    linear._PENALTIES = linear._ITERATIONS = 2  # or on a toy table most moments would fall there

    def tick():
        if next(ticks) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_call(frame, event, argument):
        return tick() if frame.f_code.co_filename.startswith(PACKAGE) else None

    def on_audit(event, arguments):
        changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if changes or (event == "open" and arguments[1] == "w" and "draft" in str(arguments[0])):
            tick()

    if clock == "calls":
        sys.settrace(on_call)
    else:
        sys.addaudithook(on_audit)
    eg.train(table, out, **settings)
    return next(ticks)


class Heads(torch.nn.Module):
    """Has a layer for long dialogues, which some shards and batches do not use."""

    def __init__(self, in_channels, num_classes):
        super().__init__()
        layers = (torch.nn.Linear(in_channels["text"], num_classes) for _ in range(3))
        self.always, self.long, self.never = layers

    def forward(self, batch):
        lengths = torch.tensor([spec.length for spec in batch.specs])
        long = (lengths > 6).repeat_interleave(lengths)[:, None]
        logits = self.always(batch.text)
        return logits + long * self.long(batch.text) if long.any() else logits


def train_each(table, runs, fault=None, noisy=False):
    """Each run's outcome with its gradients, or its error."""
    if not noisy:
        TopicDiff._noise = lambda _, like: torch.zeros_like(like)
        eg.ops.dropout = eg.ops.dense.dropout = lambda x, *_, **__: x
    step, results = Task.on_before_optimizer_step, []

    def record(task, optimizer):
        if fault and task.global_rank == 1 and len(task.history) == 1:
            if fault == "raise":
                raise eg.InputError("a fault in one process")
            os.kill(os.getpid(), fault)
        named = task.model.named_parameters()
        gradients.append({k: w.grad.numpy().copy() for k, w in named if w.grad is not None})
        step(task, optimizer)

    Task.on_before_optimizer_step = record
    for settings in runs:
        gradients = []
        try:
            results.append(outcome(eg.train(table, **settings)) | {"gradients": gradients})
        except eg.InputError as error:
            results.append(str(error))
    return results
