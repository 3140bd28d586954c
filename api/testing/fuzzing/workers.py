"""Running tasks on an executor whose workers may die."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

T = TypeVar("T")


class WorkerDied(Exception):
    """The worker that had a task is gone."""


class Workers:
    """A process pool is of no more use once one of its workers has died, so a new one then takes its place."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._own: ProcessPoolExecutor | None = None

    def submit(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        try:
            return self._executor.submit(task, *arguments)
        except BrokenExecutor:
            self.close()
            # Executors have no public word for their size.
            self._executor = self._own = process_pool(getattr(self._executor, "_max_workers", None))
            return self._executor.submit(task, *arguments)

    def call(self, task: Callable[..., T], *arguments: Any) -> T:
        """The task's result. WorkerDied means that it lost its worker twice, which is hardly chance."""
        try:
            return result_of(self.submit(task, *arguments))
        except WorkerDied:
            return result_of(self.submit(task, *arguments))

    def close(self) -> None:
        if self._own is not None:
            self._own.shutdown(cancel_futures=True)


def process_pool(size: int | None) -> ProcessPoolExecutor:
    # A forked child would inherit the locks of threads that it does not have, such as those of BLAS.
    return ProcessPoolExecutor(size, mp_context=get_context("spawn"))


def result_of(future: Future[T]) -> T:
    try:
        return future.result()
    except (BrokenExecutor, CancelledError) as error:
        raise WorkerDied from error
    except Exception as error:
        if type(error).__name__ == "KilledWorker":  # Dask's word, after it has tried the task on several workers
            raise WorkerDied from error
        raise
