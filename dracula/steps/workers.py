"""Run tasks on local processes or on Dask, with the same results in the same order."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from dracula.core.errors import InputError, RunError
from dracula.core.resources import core_count
from dracula.steps.run import Run

Task = TypeVar("Task")
Result = TypeVar("Result")
_CONNECT_SECONDS = 5


def run_tasks(run: Run, work: Callable[[Task], Result], tasks: Iterable[Task], count: int) -> Iterator[Result]:
    """Each task's result, in order. Few are in flight at once, so memory does not grow with their number."""
    settings = run.config.settings
    n_workers = min(settings.N_JOBS if settings.N_JOBS > 0 else core_count(), count)
    if settings.DASK_SCHEDULER:
        return _on_dask(settings.DASK_SCHEDULER, settings.DASK_TIMEOUT, work, iter(tasks))
    return _on_processes(n_workers, work, iter(tasks)) if n_workers > 1 else map(work, tasks)


def on_threads(work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    """Each task's result, in order, two at a time: NumPy's share of one runs while JAX does the other's."""
    from threadpoolctl import threadpool_limits

    # Idle BLAS threads spin, and would take the cores from JAX.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(2) as pool:
        yield from _in_order(lambda task: pool.submit(work, task), lambda future: future.result(), tasks, lambda: 3)


def _in_order(
    submit: Callable[[Any], Any],
    wait: Callable[[Any], Result],
    tasks: Iterator[Any],
    window: Callable[[], int],
) -> Iterator[Result]:
    flying: deque[Any] = deque()
    while True:
        flying.extend(map(submit, islice(tasks, max(window() - len(flying), 0))))
        if not flying:
            return
        yield wait(flying.popleft())


def _start_worker(threads: int) -> None:
    """Leave Ctrl-C to the parent, share the cores, and end when the parent does, however it ends."""
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threadpool_limits(threads)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)

    # Once glibc has seen one large block freed it keeps such memory, and stops paging in each file's anew.
    bytes(1 << 24)

    def watch(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, args=(multiprocessing.parent_process(),), daemon=True).start()


def _on_processes(n_workers: int, work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    # Forking starts at once, but is unsafe after JAX or OpenMP have started their threads.
    can_fork = sys.platform == "linux" and not {"jax", "sklearn"} & sys.modules.keys()
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(n_workers, context, _start_worker, (max(core_count() // n_workers, 1),)) as pool:
        try:
            yield from _in_order(
                lambda task: pool.submit(work, task), lambda f: f.result(), tasks, lambda: 4 * n_workers
            )
        except BrokenExecutor:
            raise RunError(
                "a worker process was killed, perhaps for lack of memory; lower N_JOBS and run again"
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _on_dask(address: str, patience: float, work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm.core import CommClosedError
    except ImportError:
        raise InputError("DASK_SCHEDULER needs the dask extra: run pip install 'dask[distributed]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {address}; start one, or correct DASK_SCHEDULER") from None

    def wait(future: Any) -> Any:
        deserted = time.monotonic()
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if client.nthreads():
                    deserted = time.monotonic()
                elif time.monotonic() - deserted > patience:
                    raise RunError(
                        f"{address} has had no workers for {patience:g} s; start some, or raise DASK_TIMEOUT"
                    ) from None

    def submit(task: Task) -> Any:
        # Wrapped, so that Dask does not search the task's lists and strings for keys of its own.
        return client.submit(partial(work, task), pure=False)

    with client:
        try:
            yield from _in_order(submit, wait, tasks, lambda: 4 * max(sum(client.nthreads().values()), 4))
        except (CancelledError, KilledWorker, ConnectionError, CommClosedError) as error:
            raise RunError(
                f"the Dask cluster at {address} failed ({type(error).__name__}); run the command again"
            ) from None
