"""Worker processes on this machine, each of which can be killed without harming the others."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import Any

from bot.core.secrets import SECRET_VARIABLES
from bot.core.workers.worker import Failure, receive, send

IDLE_SECONDS = 60.0  # an idle worker is ended after this long, to give back its memory
# -P keeps the current folder off the import path, and -u shows a task's prints at once.
_WORKER_COMMAND = (sys.executable, "-P", "-u", "-c", "from bot.core.workers.worker import serve; serve()")
_KILLED_STATUS = -9  # by SIGKILL, as the kernel does when memory runs out; Windows has no name for that signal
# There is a worker for each core, so each gets one thread. The libraries read these variables as they load.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _worker_environment() -> dict[str, str]:
    """This process's environment and import path, without the secrets, and limited to one thread."""
    inherited = {name: value for name, value in os.environ.items() if name not in SECRET_VARIABLES}
    import_path = os.pathsep.join(entry for entry in sys.path if isinstance(entry, str))  # imports skip other types
    own = {"TF_CPP_MIN_LOG_LEVEL": "3", "KERAS_BACKEND": "tensorflow", "PYTHONPATH": import_path}
    return inherited | dict.fromkeys(_THREAD_LIMITS, "1") | own


def _own_process_group() -> dict[str, Any]:
    """Options for `Popen`. A group of its own keeps Ctrl-C from the worker, so that the parent decides what stops."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0}


def kill_descendants(pid: int) -> None:
    """Kill every process that `pid` has started, directly or not. For Windows, which cannot kill a process group."""
    import psutil

    with contextlib.suppress(psutil.Error):
        for descendant in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                descendant.kill()


class _Worker:
    """One worker process, with a timer that kills it when its task overruns or when it has been idle too long."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            _WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_worker_environment(),
            **_own_process_group(),
        )
        self._timer: threading.Timer | None = None
        self._expired = False

    @property
    def alive(self) -> bool:
        return not self._expired and self._process.poll() is None

    def run(self, task: bytes, seconds: float | None) -> bytes:
        """The task's pickled outcome, which is a `Failure` if the process dies or `seconds` pass first."""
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
        """Set the timer, in place of any earlier setting. None switches it off."""
        if self._timer:
            self._timer.cancel()
            self._timer.join()
            self._timer = None
        if seconds is not None:
            self._timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._expire)
            self._timer.daemon = True
            self._timer.start()

    def kill(self) -> None:
        """Kill the process and everything that it has started."""
        if self._process.returncode is None:  # once it has been waited for, its id may belong to another process
            if sys.platform == "win32":
                kill_descendants(self._process.pid)
            else:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def discard(self) -> None:
        """Kill the process, and release its timer and pipes."""
        self.expire_after(None)
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            with contextlib.suppress(OSError):  # closing flushes, which fails now that the other end is gone
                pipe.close()

    def _expire(self) -> None:
        self._expired = True
        self.kill()

    def _cause_of_death(self) -> str:
        status = self._process.returncode
        if status == _KILLED_STATUS:
            return "its process was killed, perhaps for lack of memory"
        if status < 0:  # ended by a signal; never so on Windows
            return f"its process crashed ({signal.strsignal(-status)})"
        return f"its process crashed (exit status {status})"


class ProcessPool:
    """Runs each task in a free worker, and starts one if none is free. For use from several threads at once."""

    def __init__(self, idle_seconds: float = IDLE_SECONDS) -> None:
        self._idle_seconds = idle_seconds
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: dict[threading.Event, _Worker] = {}  # by the `cancelled` event of the task that each runs

    def run(self, task: bytes, seconds: float | None, cancelled: threading.Event) -> bytes:
        """Run a pickled task, and return its pickled outcome. The outcome of a cancelled task means nothing.

        Call this from a long-lived thread, such as a thread pool's: on Linux the kernel kills a worker when the thread
        that started it ends.
        """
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
            worker.expire_after(self._idle_seconds)
            self._idle.append(worker)
        return outcome

    def cancel(self, cancelled: threading.Event) -> None:
        """End the task that was given this event, by killing its worker."""
        with self._lock:
            cancelled.set()
            if cancelled in self._busy:
                self._busy[cancelled].kill()

    def close(self) -> None:
        """End the idle workers. Busy ones are left alone, so the caller must first cancel the running tasks."""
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
