"""Run tasks on local processes or on Dask, with the same results in the same order."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeVar

from dracula.core.errors import InputError, RunError
from dracula.core.resources import core_count, keep_freed_memory

Task = TypeVar("Task")
Result = TypeVar("Result")
_CONNECT_SECONDS = 5
# What a worker costs before it does any work: as a copy of this process, and as a new one that must import NumPy.
_SECONDS_TO_FORK = 0.06
_SECONDS_TO_START = 0.6
_MOST_THREADS = 2
"""Each holds its own working arrays, and more would mostly wait for the interpreter."""


_POOLED = ContextVar("pooled", default=False)
"""Whether this thread or process is one of several that already share the cores."""


@dataclass(frozen=True)
class Workers:
    """Where tasks run: on `n_jobs` local processes (-1 for one per core), or on a Dask `scheduler`'s workers."""

    n_jobs: int = -1
    scheduler: str | None = None
    patience: float = 60
    """Seconds to wait while the scheduler has no workers."""

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task], most_workers: int) -> Iterator[Result]:
        """Each task's result, in order. Few are in flight at once, so memory does not grow with their number."""
        if self.scheduler:
            return _on_dask(self.scheduler, self.patience, work, iter(tasks))
        n_workers = min(self.n_jobs if self.n_jobs > 0 else core_count(), most_workers)
        return _on_processes(n_workers, work, iter(tasks)) if n_workers > 1 else map(work, tasks)

    @contextmanager
    def meanwhile(self, work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
        """Gives a function for the `work`'s result. Where that is cheap, a second process works on it meanwhile."""
        if (self.n_jobs if self.n_jobs > 0 else core_count()) < 2 or not _can_fork():
            yield work
            return
        with _process_pool(1, threads=1) as pool:
            yield pool.submit(work).result


@lru_cache(1)
def _thread_pools(n_modules: int) -> Any:
    """Finding them takes longer than a small fit, so they are looked for again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread(library: str = "blas") -> AbstractContextManager[Any]:
    """Within it, the last digits of sums do not depend on the number of cores. `library` may be "openmp" too."""
    limit: AbstractContextManager[Any] = _thread_pools(len(sys.modules)).limit(limits=1, user_api=library)
    return limit


def thread_pool(n_threads: int) -> ThreadPoolExecutor:
    """Its tasks start no threads of their own."""
    return ThreadPoolExecutor(n_threads, initializer=_POOLED.set, initargs=(True,))


def on_threads(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """Each task's result, in order, for NumPy work on arrays that are too large to send to other processes.

    Libraries set themselves up at their first use, and not all do that safely on two threads at once. So the first
    task runs alone, and the others must use nothing that it does not.
    """
    if _POOLED.get():
        return list(map(work, tasks))
    tasks = iter(tasks)
    with one_thread():
        results = [work(task) for task in islice(tasks, 1)]
        with thread_pool(_MOST_THREADS) as pool:
            return results + list(pool.map(work, tasks))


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


def _start_worker(threads: int, parent: int) -> None:
    """Leave Ctrl-C to the parent, share the cores, and end when the parent does, however it ends."""
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threadpool_limits(threads)
    _POOLED.set(threads == 1)
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)

    keep_freed_memory()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _can_fork() -> bool:
    """A copy would inherit the locks that other threads hold: JAX's, OpenMP's, or a notebook's."""
    # A pool that has just been shut down may leave its queue's thread for a moment, with nothing more to do.
    others = [one for one in threading.enumerate() if one.name != "QueueFeederThread"]
    return sys.platform == "linux" and len(others) == 1 and not {"jax", "sklearn"} & sys.modules.keys()


def workers_worth(seconds: float) -> int:
    """How many processes are worth starting for a job that would take one of them so many seconds."""
    return int(seconds / (_SECONDS_TO_FORK if _can_fork() else _SECONDS_TO_START))


@contextmanager
def _process_pool(n_workers: int, threads: int) -> Iterator[Any]:
    # A worker that has loaded the shipped models has no leak, and must not be replaced by a copy made beside threads.
    os.environ.setdefault("LOKY_MAX_MEMORY_LEAK_SIZE", "1e12")
    # Unlike the standard library's pool, loky's does not run the user's script again in each new process.
    from loky import ProcessPoolExecutor

    context = multiprocessing.get_context("fork") if _can_fork() else None
    pool = ProcessPoolExecutor(n_workers, context=context, initializer=_start_worker, initargs=(threads, os.getpid()))
    try:
        yield pool
    except BrokenExecutor:
        raise RunError("a worker process was killed, perhaps for lack of memory; lower N_JOBS and run again") from None
    finally:
        pool.shutdown(kill_workers=True)


def _on_processes(n_workers: int, work: Callable[[Task], Result], tasks: Iterator[Task]) -> Iterator[Result]:
    with _process_pool(n_workers, max(core_count() // n_workers, 1)) as pool:
        yield from _in_order(partial(pool.submit, work), Future.result, tasks, lambda: 4 * n_workers)


@contextmanager
def _unlogged(*libraries: str) -> Iterator[None]:
    loggers = {logger: logger.level for logger in map(logging.getLogger, libraries)}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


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

    # They log a traceback for each lost connection, which the error below sums up.
    with _unlogged("asyncio", "tornado", "distributed", "distributed.client"), client:
        try:
            yield from _in_order(submit, wait, tasks, lambda: 4 * max(sum(client.nthreads().values()), 4))
        except (CancelledError, KilledWorker, ConnectionError, CommClosedError) as error:
            raise RunError(
                f"the Dask cluster at {address} failed ({type(error).__name__}); run the command again"
            ) from None
