"""Running the service: one instance per workspace, woken by APScheduler, stopped by a signal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from filelock import Timeout
from loguru import logger

from bot.admin.status import broker_in_words, service_lock
from bot.core.clock import Clock, Stopping
from bot.core.errors import BotError
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.market.timetable import evening_time
from bot.service.log import log_to_file
from bot.service.service import Service

TICK_SECONDS = 2


@contextmanager
def running(workspace: Workspace, clock: Clock) -> Iterator[Service]:
    """SIGTERM and Ctrl-C end the block at the next wait, or between two orders."""
    if not workspace.state.exists():
        workspace.config()  # a folder that is no workspace gets no state/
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


def keep_running(service: Service, until: datetime | None = None) -> BotError | None:
    """Tick until stopped, or rehearse to `until`.

    A short interval, and not two daily alarms: after a sleep or a clock jump the next tick finds what is due.
    """
    # The scorecard first needs it after a month. Loaded now, the memory of the first day is that of every day.
    import scipy.special  # noqa: F401
    from apscheduler.schedulers.background import BackgroundScheduler
    from apscheduler.triggers.base import BaseTrigger

    class Soon(BaseTrigger):  # type: ignore[misc]
        """An interval trigger would first list every tick that a long sleep has missed: millions."""

        def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
            return now + timedelta(seconds=TICK_SECONDS)

    clock, failure = service.context.clock, None
    logger.info("Started. Broker: {}", broker_in_words(service.context.config, service.context.workspace))

    def job() -> None:
        nonlocal failure
        with suppress(Stopping):
            if until is None:
                service.tick()
                return
            try:
                failure = rehearse(service, until)
            finally:
                clock.stop.set()

    scheduler = BackgroundScheduler(timezone=UTC)
    ticking = scheduler.add_job(job, Soon(), next_run_time=datetime.now(UTC), misfire_grace_time=None)
    scheduler.start()
    try:
        while not clock.stop.wait(TICK_SECONDS):
            # A clock set back would leave the next tick as far in the future.
            if scheduler.get_job(ticking.id).next_run_time > datetime.now(UTC) + timedelta(seconds=2 * TICK_SECONDS):
                ticking.modify(next_run_time=datetime.now(UTC))
    finally:
        clock.stop.set()
        scheduler.shutdown(wait=True)
    logger.info("Stopped")
    return failure


def rehearse(service: Service, until: datetime, after_tick: Callable[[], None] = lambda: None) -> BotError | None:
    """On a fast clock, jump from each step to the next. Returns why the last one is not done, if it is not."""
    clock = service.context.clock
    while True:
        # Nobody reads the reports in between.
        service.publisher.html = _next_evening(service, clock.now()) > until
        failure = service.tick()
        after_tick()
        if (upcoming := service.next_work()) > until:
            return failure
        clock.sleep((upcoming - clock.now()).total_seconds())


def _next_evening(service: Service, now: datetime) -> datetime:
    calendar = service.context.calendar
    return evening_time(calendar, calendar.next(calendar.last_complete(now)))
