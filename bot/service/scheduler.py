"""Running the service: one instance per workspace, woken by APScheduler, stopped by a signal."""

import ctypes
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

import pyarrow
from filelock import Timeout
from loguru import logger

from bot.brokers.choice import broker_in_words
from bot.core.clock import Clock, Stopping
from bot.core.errors import BotError
from bot.core.locks import service_lock
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.market.timetable import evening_time
from bot.service.service import Service
from bot.service.service_log import log_to_file

TICK_SECONDS = 2


@contextmanager
def running(workspace: Workspace, clock: Clock) -> Iterator[Service]:
    """SIGTERM and Ctrl-C end the block at the next wait, or between two orders."""
    if not workspace.state.exists():
        workspace.config()  # a folder that is no workspace gets no state/
    with open_ledger(workspace):  # an old ledger is upgraded only while no service holds the lock
        pass
    lock = service_lock(workspace)
    try:
        lock.acquire(timeout=1)  # `status` holds it for a moment
    except Timeout:
        raise BotError(f"paperbot is already running in {workspace.root}. Stop it first.") from None
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: clock.stop.set())
    try:
        with Executor() as executor:
            service = Service(workspace, clock, executor)
            log_to_file(workspace)
            with service.ledger:
                yield service
    except Stopping:
        logger.info("Stopped")
    finally:
        lock.release()


def keep_running(
    service: Service, until: datetime | None = None, *, draw_daily: bool = False, tick_seconds: float = TICK_SECONDS
) -> BotError | None:
    """Tick until stopped, or rehearse to `until`. With `draw_daily`, a rehearsal draws report.html as real time does.

    A short interval, and not two daily alarms: after a sleep or a clock jump the next tick finds what is due.
    """
    # The scorecard first needs SciPy after a month. Importing it now keeps the memory in use level from the first day.
    import scipy.special  # noqa: F401
    from apscheduler.schedulers.background import BackgroundScheduler
    from apscheduler.triggers.base import BaseTrigger

    # Arrow's own allocator keeps freed blocks in steps of 4 MB, out of the reach of `_release_memory`.
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())

    class Soon(BaseTrigger):  # type: ignore[misc]
        """An interval trigger would first list every tick that a long sleep has missed: millions."""

        def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
            return now + timedelta(seconds=tick_seconds)

    clock, failure = service.context.clock, None
    logger.info("Started. Broker: {}", broker_in_words(service.context.config, service.context.workspace))

    def job() -> None:
        nonlocal failure
        with suppress(Stopping):
            if until is None:
                service.tick()
                _release_memory()
                return
            try:
                failure = rehearse(service, until, draw_report="always" if draw_daily else "at the end")
            finally:
                clock.stop.set()

    scheduler = BackgroundScheduler(timezone=UTC)
    ticking = scheduler.add_job(job, Soon(), next_run_time=datetime.now(UTC), misfire_grace_time=None)
    scheduler.start()
    try:
        while not clock.stop.wait(tick_seconds):
            # A clock set back would leave the next tick as far in the future.
            if scheduler.get_job(ticking.id).next_run_time > datetime.now(UTC) + timedelta(seconds=2 * tick_seconds):
                ticking.modify(next_run_time=datetime.now(UTC))
    finally:
        clock.stop.set()
        scheduler.shutdown(wait=True)
    logger.info("Stopped")
    return failure


def rehearse(
    service: Service,
    until: datetime,
    after_tick: Callable[[], None] = lambda: None,
    draw_report: Literal["always", "at the end", "never"] = "at the end",
) -> BotError | None:
    """On a fast clock, jump from each step to the next. Returns why the last one is not done, if it is not."""
    clock = service.context.clock
    while True:
        is_last_day = _next_evening(service, clock.now()) > until
        failure = service.tick(draw_report=draw_report == "always" or (draw_report == "at the end" and is_last_day))
        _release_memory()
        after_tick()
        if (upcoming := service.next_work()) > until:
            return failure
        clock.sleep((upcoming - clock.now()).total_seconds())


def _release_memory() -> None:
    """Give back what a tick has used, so that the service's memory stays level for months."""
    # The command collects garbage only rarely, for speed. Collecting the two young generations is quick.
    gc.collect(1)
    # glibc keeps freed pages that lie between blocks in use, until it is asked to return them.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _next_evening(service: Service, now: datetime) -> datetime:
    calendar = service.context.calendar
    return evening_time(calendar, calendar.next(calendar.last_complete(now)))
