"""Worker processes that share out the threads and GPUs, and never outlive their parent."""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection, wait

import cloudpickle
import torch
from threadpoolctl import threadpool_limits

from erc_graph.errors import InputError
from erc_graph.models import list_models, model_entry, register_model

Work = Callable[[torch.device], None]


def run_workers(work: Work, count: int, device: torch.device) -> None:
    """Call `work` once in each of `count` processes; a lone worker is this process."""
    if count == 1:
        work(device)
        return
    devices = [device]
    if device == torch.device("cuda"):
        devices = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    threads = max(1, torch.get_num_threads() // count)
    level = logging.getLogger(__package__).getEffectiveLevel()
    # Unlike pickle, this carries a class of a notebook or of a script that no worker can import.
    own = {name: e.build for name in list_models() if not (e := model_entry(name)).is_ours}
    parcel = cloudpickle.dumps((own, work))
    context = multiprocessing.get_context("spawn")
    lifeline, our_end = context.Pipe(duplex=False)
    with lifeline, our_end:  # closing our end, or dying, stops every worker
        pool = ProcessPoolExecutor(count, context, _start, (lifeline, threads, level))
        try:
            futures = [pool.submit(_call, parcel, devices[i % len(devices)]) for i in range(count)]
            for future in as_completed(futures):
                future.result()
            pool.shutdown()
        except BrokenProcessPool:
            raise InputError(
                "a worker died; finished runs are kept. If memory ran out, lower --jobs; "
                'in a script, call run_study under `if __name__ == "__main__":`'
            ) from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _call(parcel: bytes, device: torch.device) -> None:
    own, work = cloudpickle.loads(parcel)
    for name, model in own.items():
        register_model(name, model)
    work(device)


def _start(lifeline: Connection, threads: int, level: int) -> None:
    def exit_with_parent() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    log = logging.getLogger(__package__)
    log.setLevel(level)
    log.addHandler(logging.StreamHandler())
