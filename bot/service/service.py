"""The service: it keeps asking the ledger what is due and not yet done."""

from contextlib import suppress
from datetime import date, datetime, timedelta

from loguru import logger

from bot.admin.status import broker_in_words
from bot.core.clock import Clock
from bot.core.errors import BadInput, BotError
from bot.core.secrets import redact
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.ledger.queries.journal import Fact, Step
from bot.market.timetable import LATE_DATA_WAIT, evening_time, last_due, next_due
from bot.service.context import Context
from bot.service.evening import LateData, run_evening
from bot.service.forecasting import Forecasting
from bot.service.morning import run_morning
from bot.service.publishing import Publisher
from bot.service.reloading import Reloader, put_in_force
from bot.service.setup import Setup, check_clock, verify

RETRY = timedelta(minutes=1)
DATA_RETRY = timedelta(minutes=5)


class Service:
    def __init__(self, workspace: Workspace, clock: Clock, executor: Executor) -> None:
        """Raises BadInput, and starts no ledger, if there is no good setup to run."""
        self._workspace, self._clock = workspace, clock
        self._reloader = Reloader()
        self._announced: tuple[datetime, Step] | None = None
        self._fetched: date | None = None
        self._failed: tuple[datetime, datetime] | None = None  # when, and until when to wait
        self.publisher = Publisher()
        with open_ledger(workspace) as existing:
            last_good = Setup.last_good(existing)
            setup = last_good or Setup.of(workspace.config(), workspace)
            check_clock(existing, clock)
        if last_good is None:
            verify(setup, None, workspace, clock, executor)
        self.ledger = open_ledger(workspace, create=True)
        self.context = Context(workspace, self.ledger, clock, executor, setup)
        if last_good is None:
            with self.ledger.transaction():
                self.context = put_in_force(self.context, setup)
                self._record_rehearsal_time()
        books = self.ledger.books.listed(None)
        if books and not (workspace.logs / "pnl.csv").exists():  # as after a restore
            self.context.logs_change_from(books[0].started)

    def tick(self) -> BotError | None:
        """Do what is due. Returns why that could not be finished; a later tick tries again."""
        try:
            if (reloaded := self._reloader.reload(self.context)) is not self.context:
                self.context, self._failed = reloaded, None
            self._record_rehearsal_time()
            if not (self._failed and self._failed[0] <= self._clock.now() < self._failed[1]):
                self._failed = None
                self._do_what_is_due()
                self.ledger.journal.set_fact(Fact.PROBLEM, None)
            failure = None
        except BotError as error:
            failure = self._fail(error)
        except Exception as error:  # noqa: BLE001 - a fault in one step must not end months of service
            logger.exception("A step failed")
            failure = self._fail(BotError(f"A step failed: {type(error).__name__}: {error}. See logs/bot.log."))
        self.publisher.publish(self.context)
        return failure

    def next_work(self) -> datetime:
        due, _ = next_due(self.context.calendar, self._clock.now())
        return min(due, self._failed[1]) if self._failed else due

    def _record_rehearsal_time(self) -> None:
        if self._clock.rehearsal:
            journal = self.ledger.journal
            journal.set_fact(Fact.REHEARSAL_TIME, max(journal.last_finished_at(), self._clock.now().isoformat()))

    def _do_what_is_due(self) -> None:
        context, journal = self.context, self.ledger.journal
        journal.set_fact(Fact.BROKER, broker_in_words(context.config, self._workspace))
        day = context.market.last_complete_day()
        if any(row.day > day for row in self.ledger.books.listed()):
            context.note(day, "warning", "The clock is behind the ledger, so nothing is due until it catches up")
            return
        last = journal.last_finished("evening")
        if last and last < day and self._was_edited_in_time(last):
            # The service missed that morning, but the simulator has yet to fill its orders.
            with suppress(BotError):  # a broker's outage is reported by the step below
                run_evening(context, last, forecast=False)
        if self._evening_is_due(day):
            logger.info("Evening step for {}", day)
            refetch, self._fetched = self._fetched != day, day
            run_evening(context, day, refetch)
            self._prune_models(day)
            self.publisher.retry_at_once()
            logger.info("Evening step for {} done", day)
        day, step = last_due(context.calendar, self._clock.now())
        if step == "morning" and not journal.finished(day, step):
            logger.info("Morning step for {}", day)
            run_morning(context, day)
            logger.info("Morning step for {} done", day)
        if (upcoming := next_due(context.calendar, self._clock.now())) != self._announced:
            self._announced = upcoming
            logger.info("Nothing is due until the {1} step, on {0:%a %Y-%m-%d at %H:%M %Z}", *upcoming)

    def _evening_is_due(self, day: date) -> bool:
        """Also due again after an edit or a command that calls for new decisions, until the morning has traded."""
        done = self.ledger.journal.finished(day, "evening")
        return done is None or self._was_edited_in_time(day) or not (done.setup or self._has_traded(day))

    def _was_edited_in_time(self, day: date) -> bool:
        """Since the evening of `day`, and before the next open."""
        done, setup, calendar = self.ledger.journal.finished(day, "evening"), self.context.setup, self.context.calendar
        is_edited = done is not None and done.setup not in ("", setup.fingerprint)
        is_unsettled = all(row.day <= day for row in self.ledger.books.listed())
        return (
            is_edited
            and is_unsettled
            and setup.edited_at < calendar.open(calendar.next(day))
            and not self._has_traded(day)
        )

    def _has_traded(self, day: date) -> bool:
        return self.ledger.journal.finished(self.context.calendar.next(day), "morning") is not None

    def _prune_models(self, day: date) -> None:
        if in_service := self.ledger.models_in_service():
            with suppress(BadInput):  # already reported with the forecasts
                Forecasting(self.context, day).models.prune(in_service.values())

    def _fail(self, error: BotError) -> BotError:
        context, now = self.context, self._clock.now()
        self._failed = now, now + (DATA_RETRY if isinstance(error, LateData) else RETRY)
        try:
            day = context.market.last_complete_day()
            is_usual = isinstance(error, LateData) and now < evening_time(context.calendar, day) + LATE_DATA_WAIT
            context.note(context.day_in_progress, "info" if is_usual else "error", str(error))
            self.ledger.journal.set_fact(Fact.PROBLEM, redact(str(error)))
        except BotError:  # the ledger itself is the trouble
            logger.error("{}", error)
            self.publisher.alert_directly(context, str(error))
        return error
