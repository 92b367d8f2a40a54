"""What runs inside a worker process: tasks arrive on standard input and outcomes leave on standard output."""

import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
from dataclasses import dataclass
from typing import IO, NoReturn

from bot.core.errors import BotError

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Failure:
    """Stands for the result of a task that raised, ran out of time or lost its process."""

    reason: str


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    """Raises EOFError if the other end is gone."""
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    if not size or len(message) < size:
        raise EOFError
    return message


def _outcome(task: bytes) -> bytes:
    try:
        function, arguments = pickle.loads(task)
        return pickle.dumps(function(*arguments))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - whatever a task raises is its outcome
        reason = str(error) if isinstance(error, BotError) else f"{type(error).__name__}: {error}"
        return pickle.dumps(Failure(reason.strip().removesuffix(":")))


def _listen(pipe: IO[bytes], tasks: "queue.SimpleQueue[bytes]") -> NoReturn:
    """Ends the process when its parent is gone, even in the middle of a task."""
    try:
        while True:
            tasks.put(receive(pipe))
    finally:
        os._exit(0)


def serve() -> NoReturn:
    if sys.platform == "linux":
        # `_listen` cannot run while native code holds the interpreter's lock; the kernel can.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A task's own prints go to the parent's standard error. What native libraries say at start-up goes nowhere.
    os.dup2(2, 1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 2)
    gc.set_threshold(100_000)  # collecting as often as usual adds a fifth to TensorFlow's import
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox, tasks), daemon=True).start()
    while True:
        send(outbox, _outcome(tasks.get()))
