"""Where a batch's groups of jobs run: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.jobs.batch import Group, Row, row_for, run_group
from neurosep.jobs.common import one_line
from neurosep.threads import cores, default_threads

_CONNECT_SECONDS, _WORKER_SECONDS = 15, 600


def run_locally(
    groups: Sequence[Group], jobs: int | None, threads: int | None
) -> Iterator[list[Row]]:
    workers = max(1, min(jobs or cores() // (threads or 1), len(groups)))
    threads = threads or max(1, min(default_threads(), cores() // workers))
    lost: list[Group] = []
    yield from _pool(groups, workers, threads, lost)
    # One death takes the whole pool with it, so a group is at fault only if it dies alone.
    for group in lost:
        again: list[Group] = []
        yield from _pool([group], 1, threads * workers, again)
        if again:
            yield [
                row_for(job, "its worker was killed, perhaps for lack of memory") for job in group
            ]


def run_on_dask(groups: Sequence[Group], address: str, threads: int | None) -> Iterator[list[Row]]:
    """A worker already runs a task on each of its threads, so a task takes one by default."""
    require_extra("distributed", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"no Dask scheduler answers at {address}; start `dask scheduler`"
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers; start `dask worker`"
            ) from None
        futures = {client.submit(run_group, list(g), threads or 1, pure=False): g for g in groups}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except Exception as error:
                yield [row_for(job, one_line(error)) for job in futures[future]]


def _pool(
    groups: Sequence[Group], workers: int, threads: int, lost: list[Group]
) -> Iterator[list[Row]]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    try:
        futures = {pool.submit(run_group, group, threads): group for group in groups}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                lost.append(futures[future])
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the batch, and do not outlive it."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
