"""Where heavy work runs: in worker processes here, or on a Dask cluster."""

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import Any, Generic, Protocol, Self, TypeVar

from bot.core.clock import Stopping
from bot.core.workers.pool import IDLE_SECONDS, ProcessPool, usable_cores
from bot.core.workers.worker import Failure

__all__ = ["Executor", "Failure", "TaskGroup"]

Key = TypeVar("Key")
Result = TypeVar("Result")
_WARM_UP_SECONDS = 20
_STOP_CHECK_SECONDS = 0.1
_CLUSTER_TIMEOUT_SECONDS = 15.0


class _Runner(Protocol):
    """A `ProcessPool` or a `Cluster`. Each task has a `cancelled` event of its own, which also identifies it."""

    def run(self, task: bytes, seconds: float | None, cancelled: threading.Event) -> bytes: ...

    def cancel(self, cancelled: threading.Event) -> None: ...

    def close(self) -> None: ...


class Executor:
    """Runs functions in other processes, so that one that hangs or crashes costs only its own result.

    It starts nothing until it is given work. Functions, arguments and results must be picklable.
    """

    def __init__(
        self,
        cluster: str | None = None,
        workers: int | None = None,
        *,
        idle_seconds: float = IDLE_SECONDS,
        cluster_timeout_seconds: float = _CLUSTER_TIMEOUT_SECONDS,
    ) -> None:
        """`cluster` is a Dask scheduler's address. Without one, up to `workers` processes run here: one a core."""
        self._cluster = cluster
        self._workers = workers or usable_cores()
        self._idle_seconds = idle_seconds
        self._cluster_timeout_seconds = cluster_timeout_seconds
        self._lock = threading.Lock()
        self._started: tuple[_Runner, ThreadPoolExecutor] | None = None
        self._unfinished: set[threading.Event] = set()  # the `cancelled` event of each such task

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
        """Call `function` with each tuple of `arguments`, and yield (its index, the outcome) as each call finishes.

        `seconds` limits each call, from when its turn comes. Setting `stop` kills them all and raises `Stopping`.
        """
        with TaskGroup[int](self, seconds, stop) as group:
            for index, each in enumerate(arguments):
                group.add(index, function, *each)
            yield from group

    def warm_up(self, function: Callable[[], None]) -> None:
        """Have a worker start and import `function`'s module, without waiting, so that a later task begins sooner."""
        runner, threads = self._start()
        threads.submit(runner.run, pickle.dumps((function, ())), _WARM_UP_SECONDS, threading.Event())

    def close(self) -> None:
        """Kill whatever still runs. The executor can be used again."""
        self._cancel(self._unfinished)
        with self._lock:
            started, self._started = self._started, None
        if started:
            runner, threads = started
            threads.shutdown()
            runner.close()

    def _start(self) -> tuple[_Runner, ThreadPoolExecutor]:
        """The runner, and the threads that call it. Each thread waits on one task, so their number limits the work."""
        with self._lock:
            if self._started is None and self._cluster is not None:
                from bot.core.workers.cluster import Cluster

                cluster = Cluster(self._cluster, self._cluster_timeout_seconds)
                # Send more tasks than can run, so that some are waiting when a worker finishes or a new one joins.
                self._started = cluster, ThreadPoolExecutor(2 * cluster.worker_threads + 8, "executor")
            elif self._started is None:
                self._started = ProcessPool(self._idle_seconds), ThreadPoolExecutor(self._workers, "executor")
            return self._started

    def _cancel(self, tasks: Iterable[threading.Event]) -> None:
        unfinished = list(tasks)
        for cancelled in unfinished:  # mark them all first, or a queued task would start as soon as one is killed
            cancelled.set()
        if started := self._started:
            runner, _ = started
            for cancelled in unfinished:
                runner.cancel(cancelled)


class TaskGroup(Generic[Key]):
    """Tasks that can be added while earlier outcomes are read. Leaving the `with` block kills the unfinished ones."""

    def __init__(self, executor: Executor, seconds: float | None = None, stop: threading.Event | None = None) -> None:
        self._executor = executor
        self._seconds = seconds
        self._stop = stop or threading.Event()
        self._unread: dict[threading.Event, Key] = {}  # the tasks whose outcomes have yet to be yielded
        self._finished: SimpleQueue[tuple[threading.Event, Callable[[], bytes]]] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor._cancel(self._unread)
        self._executor._unfinished.difference_update(self._unread)

    def __len__(self) -> int:
        return len(self._unread)

    def add(self, key: Key, function: Callable[..., Any], *arguments: Any) -> None:
        """Queue a call of `function`. Its outcome will be yielded with `key`."""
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
        """Yield (key, result or `Failure`) as tasks finish, until none is left."""
        while self._unread:
            if self._stop.is_set():
                raise Stopping
            try:
                cancelled, get_outcome = self._finished.get(timeout=_STOP_CHECK_SECONDS)
            except Empty:
                continue
            if cancelled.is_set():  # the executor was closed
                raise Stopping
            self._executor._unfinished.discard(cancelled)
            yield self._unread.pop(cancelled), pickle.loads(get_outcome())
