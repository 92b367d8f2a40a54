"""Where heavy work runs: in worker processes here, or on a Dask cluster."""

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any, Generic, Protocol, Self, TypeVar

from bot.core.clock import Stopping
from bot.core.workers.pool import ProcessPool, cores
from bot.core.workers.worker import Failure

__all__ = ["Executor", "Failure", "TaskGroup"]

Key = TypeVar("Key")
Result = TypeVar("Result")
_STOP_CHECK_SECONDS = 0.1


class _Runner(Protocol):
    def run(self, task: bytes, seconds: float | None, cancelled: threading.Event) -> bytes: ...

    def cancel(self, cancelled: threading.Event) -> None: ...

    def close(self) -> None: ...


class Executor:
    """Starts nothing until it is given work. Functions, arguments and results must be picklable."""

    def __init__(self, cluster: str | None = None, workers: int | None = None) -> None:
        self._cluster = cluster
        self._workers = workers or cores()
        self._lock = threading.Lock()
        self._started: tuple[_Runner, ThreadPoolExecutor] | None = None
        self._unfinished: set[threading.Event] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def map(
        self,
        function: Callable[..., Result],
        arguments: Sequence[tuple[Any, ...]],
        seconds: float | None = None,
        stop: threading.Event | None = None,
    ) -> Iterator[tuple[int, Result | Failure]]:
        """(index, outcome) as tasks finish. `seconds` limits each task; `stop` kills them all and raises Stopping."""
        with TaskGroup[int](self, seconds, stop) as batch:
            for index, each in enumerate(arguments):
                batch.add(index, function, *each)
            yield from batch

    def close(self) -> None:
        """Kills whatever still runs. The executor can be used again."""
        self._cancel(self._unfinished)
        with self._lock:
            started, self._started = self._started, None
        if started:
            runner, threads = started
            threads.shutdown()
            runner.close()

    def _start(self) -> tuple[_Runner, ThreadPoolExecutor]:
        with self._lock:
            if self._started is None and self._cluster is not None:
                from bot.core.workers.cluster import Cluster

                cluster = Cluster(self._cluster)
                # Spare tasks wait at the scheduler, for workers that finish or join.
                self._started = cluster, ThreadPoolExecutor(2 * cluster.slots + 8, "executor")
            elif self._started is None:
                self._started = ProcessPool(), ThreadPoolExecutor(self._workers, "executor")
            return self._started

    def _cancel(self, tasks: Iterable[threading.Event]) -> None:
        unfinished = list(tasks)
        for cancelled in unfinished:  # all at once, or the next would start as soon as one is killed
            cancelled.set()
        if started := self._started:
            for cancelled in unfinished:
                started[0].cancel(cancelled)


class TaskGroup(Generic[Key]):
    """Tasks that can be added while earlier outcomes are read. Leaving the `with` block kills the unfinished ones."""

    def __init__(self, executor: Executor, seconds: float | None = None, stop: threading.Event | None = None) -> None:
        self._executor = executor
        self._seconds = seconds
        self._stop = stop or threading.Event()
        self._unread: dict[threading.Event, Key] = {}
        self._finished: SimpleQueue[tuple[threading.Event, Callable[[], bytes]]] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor._cancel(self._unread)
        self._executor._unfinished.difference_update(self._unread)

    def __len__(self) -> int:
        return len(self._unread)

    def add(self, key: Key, function: Callable[..., Any], *arguments: Any) -> None:
        runner, threads = self._executor._start()
        cancelled = threading.Event()
        self._unread[cancelled] = key
        self._executor._unfinished.add(cancelled)

        def run() -> bytes:
            if cancelled.is_set():
                return b""
            # Pickled only when its turn comes, so that a long queue holds no copies.
            return runner.run(pickle.dumps((function, arguments)), self._seconds, cancelled)

        threads.submit(run).add_done_callback(lambda future: self._finished.put((cancelled, future.result)))

    def __iter__(self) -> Iterator[tuple[Key, Any]]:
        while self._unread:
            if self._stop.is_set():
                raise Stopping
            try:
                cancelled, outcome = self._finished.get(timeout=_STOP_CHECK_SECONDS)
            except Empty:
                continue
            if cancelled.is_set():  # the executor was closed
                raise Stopping
            self._executor._unfinished.discard(cancelled)
            yield self._unread.pop(cancelled), pickle.loads(outcome())
