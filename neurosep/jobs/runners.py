"""Run a batch's groups of jobs, in local processes or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from neurosep import __version__
from neurosep.errors import InputError
from neurosep.files.extras import require_extra
from neurosep.jobs.batch import Group, Row, row_for, run_group
from neurosep.jobs.common import one_line
from neurosep.threads import cores, default_threads

_CONNECT_SECONDS = 15
_FIRST_WORKER_SECONDS = 600  # A cluster's queue can be slow.
_NEXT_WORKER_SECONDS = 60  # time for a worker to restart


def run_locally(
    groups: Sequence[Group], jobs: int | None, threads: int | None
) -> Iterator[list[Row]]:
    """Run the groups in up to `jobs` processes, and yield each group's rows as it finishes."""
    workers = max(1, min(jobs or cores() // (threads or 1), len(groups)))
    threads = threads or max(1, min(default_threads(), cores() // workers))
    lost: list[Group] = []
    yield from _pool(groups, workers, threads, lost)
    # One killed worker breaks the whole pool, so a lost group fails only if it also dies alone.
    for group in lost:
        again: list[Group] = []
        yield from _pool([group], 1, threads * workers, again)
        if again:
            yield [
                row_for(job, "The job's worker was killed, perhaps for lack of memory.")
                for job in group
            ]


def run_on_dask(groups: Sequence[Group], address: str, threads: int | None) -> Iterator[list[Row]]:
    """Run the groups on a Dask cluster, and yield each group's rows as it finishes.

    A task uses one thread by default, because a Dask worker already runs a task on each of its
    threads.
    """
    require_extra("distributed", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"There is no Dask scheduler answering at {address}. Check the address, or start one "
            "with `dask scheduler`."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except (OSError, TimeoutError):
            raise InputError(
                f"The scheduler at {address} has no workers. Start one with `dask worker`."
            ) from None
        task = _task_for(__version__)
        waiting = {
            client.submit(task, pickle.dumps((list(group), threads or 1)), pure=False): group
            for group in groups
        }
        lost = yield from _gathered(client, waiting)
        for group in waiting.values():
            yield [
                row_for(
                    job,
                    f"The job did not finish, because {lost} at {address}. Run the batch again.",
                )
                for job in group
            ]


def _task_for(version: str) -> Callable[[bytes], list[Row]]:
    """Return the function that a Dask worker runs, which first checks the version of neurosep.

    The function is a closure. Dask sends a closure's code with it, so the check runs even on a
    worker with another version.
    """

    def task(packed: bytes) -> list[Row]:
        import neurosep

        if neurosep.__version__ != version:
            raise RuntimeError(
                f"A worker has neurosep {neurosep.__version__}, but this batch uses {version}. "
                "Install the same version everywhere."
            )
        from neurosep.jobs.batch import run_group

        return run_group(*pickle.loads(packed))  # The batch itself made this pickle.

    return task


def _gathered(client: Any, waiting: dict[Any, Group]) -> Generator[list[Row], None, str | None]:
    """Yield the rows of each future as it ends, and remove that future from `waiting`.

    If the remaining futures can never end, return the reason.
    """
    checked = staffed = time.monotonic()
    while waiting:
        for future in [future for future in waiting if future.done()]:
            if future.cancelled():
                return "the scheduler has gone"
            group = waiting.pop(future)
            try:
                yield future.result(timeout=_CONNECT_SECONDS)
            except Exception as error:
                yield [row_for(job, one_line(error)) for job in group]
        if time.monotonic() > checked + 1:
            checked = time.monotonic()
            try:
                if client.nthreads(callback_timeout=_CONNECT_SECONDS):
                    staffed = checked
            except Exception:  # Dask has many ways to say that a connection is closed.
                return "the scheduler has gone"
            if checked > staffed + _NEXT_WORKER_SECONDS:
                return "the last worker has gone"
        time.sleep(0.05)
    return None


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
    """Make a worker ignore Ctrl-C, which the batch handles, and exit when the batch does."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
