"""What runs inside a worker process: tasks arrive on standard input and outcomes leave on standard output."""

import ctypes
import gc
import io
import os
import pickle
import queue
import signal
import sys
import threading
from dataclasses import dataclass
from typing import IO, NoReturn

from bot.core.errors import BotError

_PR_SET_PDEATHSIG = 1  # the option of Linux's prctl(2) that has a signal sent when the parent dies
_LENGTH_BYTES = 8
_STDIN, _STDOUT, _STDERR = 0, 1, 2


@dataclass(frozen=True)
class Failure:
    """Stands for the result of a task that raised, ran out of time or lost its process."""

    reason: str


def send(pipe: IO[bytes], message: bytes) -> None:
    """Write a message, after its length."""
    pipe.write(len(message).to_bytes(_LENGTH_BYTES))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """Read one message that `send` wrote. Raises EOFError if the other end is gone."""
    size = int.from_bytes(pipe.read(_LENGTH_BYTES))
    message = pipe.read(size)
    if not size or len(message) < size:
        raise EOFError
    return message


def _run_task(task: bytes) -> bytes:
    """From a pickled (function, arguments) to the pickled result, or a pickled `Failure`."""
    try:
        function, arguments = pickle.loads(task)
        return pickle.dumps(function(*arguments))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever a task raises is its outcome
        reason = str(error) if isinstance(error, BotError) else f"{type(error).__name__}: {error}"
        return pickle.dumps(Failure(reason.strip().removesuffix(":")))


def _listen(pipe: IO[bytes], tasks: "queue.SimpleQueue[bytes]") -> NoReturn:
    """Queue the tasks as they arrive. When the parent is gone, end the process, even in the middle of a task."""
    try:
        while True:
            tasks.put(receive(pipe))
    finally:
        os._exit(0)


def _take_over_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """The pipes from and to the parent, moved to where a task can neither read nor print into them.

    What a task prints then goes to the parent's standard error. The worker's own standard error is dropped, because
    native libraries fill it as they load.
    """
    from_parent = os.fdopen(os.dup(_STDIN), "rb")
    to_parent = os.fdopen(os.dup(_STDOUT), "wb")
    os.dup2(_STDERR, _STDOUT)
    null_device = os.open(os.devnull, os.O_RDWR)
    os.dup2(null_device, _STDIN)
    os.dup2(null_device, _STDERR)
    # On Windows the old `sys.stderr` may write with console calls, which fail on the null device.
    sys.stderr = os.fdopen(null_device, "w", errors="backslashreplace")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A print must not fail its task over a character that the encoding lacks, as Windows' code pages lack most.
        sys.stdout.reconfigure(errors="backslashreplace")
    return from_parent, to_parent


def serve() -> NoReturn:
    """The worker's main function: run tasks one after another, until it is killed or its parent is gone."""
    if sys.platform == "linux":
        # `_listen` cannot run while native code holds the interpreter's lock, so have the kernel watch the parent too.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    from_parent, to_parent = _take_over_standard_streams()
    gc.set_threshold(100_000)  # collecting garbage as often as usual adds a fifth to the time of TensorFlow's import
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(from_parent, tasks), daemon=True).start()
    while True:
        send(to_parent, _run_task(tasks.get()))
