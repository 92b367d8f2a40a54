"""Tasks on a Dask cluster. Each Dask worker runs them in processes of its own, just as this machine would."""

import contextlib
import logging
import threading
import time
import uuid
from importlib.metadata import version

from bot.core.errors import BadInput, BotError
from bot.core.workers.pool import ProcessPool

_POLL_SECONDS = 0.05

# Used only on a Dask worker: its processes, and the `cancelled` event of each task that it is running, by key.
_processes = ProcessPool()
_running: dict[str, threading.Event] = {}


def _run_on_worker(key: str, task: bytes, seconds: float | None) -> bytes:
    _running[key] = cancelled = threading.Event()
    try:
        return _processes.run(task, seconds, cancelled)
    finally:
        _running.pop(key, None)


def _cancel_on_worker(key: str) -> None:
    if cancelled := _running.get(key):
        _processes.cancel(cancelled)


class Cluster:
    """A connection to a scheduler, which gives a lost worker's tasks to the others."""

    def __init__(self, address: str, timeout_seconds: float) -> None:
        """`timeout_seconds` is how long to wait for the scheduler to answer, and for it to have a worker."""
        try:
            import dask
            from distributed import Client
        except ImportError:
            raise BadInput("--cluster needs Dask. Install it with: pip install 'paperbot[cluster]'") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # each failure is reported once, below
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})  # tasks carry their bars
        self._address = address
        self._timeout_seconds = timeout_seconds
        try:
            self._client = Client(address, timeout=self._timeout_seconds, set_as_default=False)
        except (ValueError, OverflowError):
            raise BadInput(f"{address!r} is not a scheduler's address. Write it like tcp://HOST:8786.") from None
        except OSError:
            raise BotError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None
        try:
            self.worker_threads = self._wait_for_workers()
            self._check_versions()
        except BotError:
            self.close()
            raise

    def run(self, task: bytes, seconds: float | None, cancelled: threading.Event) -> bytes:
        """Run a pickled task on some worker, and return its pickled outcome. Raises BotError if Dask fails."""
        key = f"paperbot-{uuid.uuid4().hex}"
        try:
            future = self._client.submit(_run_on_worker, key, task, seconds, key=key)
            last_check = time.monotonic()
            while not future.done():
                if cancelled.wait(_POLL_SECONDS):
                    future.cancel()
                    self._client.run(_cancel_on_worker, key, on_error="ignore")
                    return b""
                if time.monotonic() - last_check > self._timeout_seconds:
                    self._wait_for_workers()  # with none left, the task would wait for ever
                    last_check = time.monotonic()
            outcome: bytes = future.result()
        except BotError:
            raise
        except Exception as error:  # a task's own errors are in its outcome, so this one is Dask's, of any type
            raise BotError(
                f"The Dask cluster at {self._address} failed ({type(error).__name__}). See the scheduler's log, "
                "then run this again: finished work is kept."
            ) from error
        return outcome

    def cancel(self, cancelled: threading.Event) -> None:
        cancelled.set()  # `run` sees this, and tells the worker

    def close(self) -> None:
        with contextlib.suppress(OSError):  # the scheduler may be gone
            self._client.close(timeout=self._timeout_seconds)

    def _wait_for_workers(self) -> int:
        """How many tasks the cluster can run at once. Raises BotError if no worker joins in time."""
        try:
            self._client.wait_for_workers(1, timeout=self._timeout_seconds)
        except TimeoutError:
            raise BotError(
                f"The Dask scheduler at {self._address} has no workers. Start one with `dask worker {self._address}`."
            ) from None
        return max(sum(self._client.nthreads().values()), 1)

    def _check_versions(self) -> None:
        own = version("paperbot")
        for worker, theirs in self._client.run(version, "paperbot", on_error="return").items():
            if theirs != own and not isinstance(theirs, OSError):  # an OSError is from a worker that has just left
                raise BotError(f"The Dask worker at {worker} does not have paperbot {own}. Install it there.")
