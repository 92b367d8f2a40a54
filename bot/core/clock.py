"""Clocks. Code asks one for the time and waits through it, so that demos and tests can run at a made-up time."""

import threading
import time
from datetime import UTC, datetime, timedelta


class Stopping(BaseException):
    """Raised out of a wait when the process has been asked to stop, or when the awaited work has been cancelled.

    Work is cancelled when its executor is closed or its `stop` event is set, as when a search runs out of time. The
    process may well go on after that. `except Exception` does not catch it.
    """


class Clock:
    """The wall clock."""

    rehearsal = False  # True for a clock whose time is made up

    def __init__(self) -> None:
        self.stop = threading.Event()  # set to ask the process to stop

    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(max(seconds, 0)):
            raise Stopping

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Stopping


class RehearsalClock(Clock):
    """Starts at a chosen time and runs at normal speed."""

    rehearsal = True

    def __init__(self, start: datetime) -> None:
        super().__init__()
        self._start = start.astimezone(UTC)
        self._started = time.monotonic()

    def now(self) -> datetime:
        return self._start + timedelta(seconds=time.monotonic() - self._started)


class FastClock(Clock):
    """Stands still while work is done, and skips every wait."""

    rehearsal = True

    def __init__(self, start: datetime) -> None:
        super().__init__()
        self.time = start.astimezone(UTC)

    def now(self) -> datetime:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.check_stop()
        self.time += timedelta(seconds=max(seconds, 0))
