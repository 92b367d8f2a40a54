"""Worker processes on this machine, each of which can be killed without harming the others."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading

from bot.core.secrets import SECRET_VARIABLES
from bot.core.workers.worker import Failure, receive, send

IDLE_SECONDS = 60.0
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _environment() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in SECRET_VARIABLES}
    own = {"TF_CPP_MIN_LOG_LEVEL": "3", "KERAS_BACKEND": "tensorflow", "PYTHONPATH": os.pathsep.join(sys.path)}
    return inherited | dict.fromkeys(_THREAD_LIMITS, "1") | own


class _Worker:
    def __init__(self) -> None:
        # Its own process group keeps Ctrl-C for the parent, and lets `kill` reach what a task has started.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", "from bot.core.workers.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(),
            process_group=0,
        )
        self._alarm: threading.Timer | None = None
        self._expired = False

    @property
    def alive(self) -> bool:
        return not self._expired and self._process.poll() is None

    def run(self, task: bytes, seconds: float | None) -> bytes:
        assert self._process.stdin and self._process.stdout
        self.expire_after(seconds)
        try:
            send(self._process.stdin, task)
            return receive(self._process.stdout)
        except (EOFError, OSError):
            self.kill()
            reason = f"it ran past its limit of {seconds:g} s" if self._expired else self._cause_of_death()
            return pickle.dumps(Failure(reason))

    def expire_after(self, seconds: float | None) -> None:
        """Replaces any earlier limit. None leaves none."""
        if self._alarm:
            self._alarm.cancel()
            self._alarm.join()
        self._alarm = None if seconds is None else threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._expire)
        if self._alarm:
            self._alarm.daemon = True
            self._alarm.start()

    def kill(self) -> None:
        if sys.platform != "win32" and self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def discard(self) -> None:
        self.expire_after(None)
        self.kill()
        with contextlib.suppress(OSError), self._process:  # closes the pipes, whose other ends are gone
            pass

    def _expire(self) -> None:
        self._expired = True
        self.kill()

    def _cause_of_death(self) -> str:
        status = self._process.returncode
        if status == -9:
            return "its process was killed, perhaps for lack of memory"
        return f"its process crashed ({signal.strsignal(-status) if status < 0 else f'exit status {status}'})"


class ProcessPool:
    """Runs each task in a free worker, and starts one if none is free. For use from several threads at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: dict[threading.Event, _Worker] = {}

    def run(self, task: bytes, seconds: float | None, cancelled: threading.Event) -> bytes:
        """The pickled outcome, unless cancelled. Call from a pool: on Linux a worker ends with the calling thread."""
        with self._lock:
            if cancelled.is_set():
                return b""
            try:
                worker = self._busy[cancelled] = self._free_worker()
            except OSError as error:
                return pickle.dumps(Failure(f"no worker process could be started: {error}"))
        outcome = worker.run(task, seconds)
        with self._lock:
            del self._busy[cancelled]
            worker.expire_after(IDLE_SECONDS)
            self._idle.append(worker)
        return outcome

    def cancel(self, cancelled: threading.Event) -> None:
        """Ends the task that was given this event."""
        with self._lock:
            cancelled.set()
            if cancelled in self._busy:
                self._busy[cancelled].kill()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().discard()

    def _free_worker(self) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            worker.expire_after(None)
            if worker.alive:
                return worker
            worker.discard()
        return _Worker()
