"""The whole day: its steps, their order, and which one is due.

A cycle works from one close. The evening is refresh, settle, score, train, forecast, decide and publish, and the next
morning is trade. What is due follows only from the cycle's recorded runs, the clock and the setup.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from datetime import date, datetime

from bot.core.config import ACCOUNT
from bot.ledger.queries.step_store import CycleRuns, Step, StepResult, Task
from bot.market.calendar import Calendar
from bot.market.timetable import morning_time
from bot.service.cycle import Cycle
from bot.service.retries import is_due
from bot.service.setup import Setup
from bot.service.steps import decide, forecast, publish, refresh, score, settle, trade, train

STEPS: dict[Step, Callable[[Cycle, Task], StepResult]] = {
    Step.REFRESH: refresh.run,  # fetch the day's bars
    Step.SETTLE: settle.run,  # book one book's fills, splits and dividends, and write its P&L
    Step.SCORE: score.run,  # compare earlier forecasts with what happened
    Step.TRAIN: train.run,  # retrain the models that are stale
    Step.FORECAST: forecast.run,  # put the new forecasts on record
    Step.DECIDE: decide.run,  # ask one book's strategy, and size its orders
    Step.TRADE: trade.run,  # place those orders, after the next open
    Step.PUBLISH: publish.run,  # write logs/, and send the summary
}


def due(runs: CycleRuns, now: datetime, calendar: Calendar, setup: Setup) -> Task | None:
    """The step to run now, given the latest runs of the cycle that `now` is in."""
    return next((task for task in tasks(runs, now, calendar, setup) if is_due(task, runs, now)), None)


def tasks(runs: CycleRuns, now: datetime, calendar: Calendar, setup: Setup) -> Iterator[Task]:
    """In order, the cycle's steps whose time has come and whose inputs are ready, done or not."""
    day = calendar.last_complete(now)
    # Once the account has traded, an edit waits for the next close.
    if not runs.has_finished(Step.TRADE, ACCOUNT):
        evening = list(evening_tasks(runs, day, setup))
        yield from evening
        if now >= morning_time(calendar, calendar.next(day)):
            decided = [task.book for task in evening if task.step == Step.DECIDE and runs.is_done(task)]
            for book in reversed(decided):  # the account last, since that ends the cycle
                yield Task(day, Step.TRADE, book, after=runs.id_of(Step.DECIDE, book))
    yield Task(day, Step.PUBLISH, after=max((run.id for run in runs if run.step != Step.PUBLISH), default=0))


def evening_tasks(runs: CycleRuns, day: date, setup: Setup) -> Iterator[Task]:
    config, books = setup.config_fingerprint, setup.config.books
    # Until the bars have been used, a restart fetches them again.
    restarted = 0 if runs.has_finished(Step.SETTLE, ACCOUNT) else runs.id_of(Step.START)
    yield (fetch := Task(day, Step.REFRESH, "", config, after=restarted))
    if not runs.is_done(fetch):
        if (waiting := runs.get(Step.REFRESH)) and waiting.through:  # days missed earlier need not wait
            yield from (Task(day, Step.SETTLE, book, after=waiting.id, through=waiting.through) for book in books)
            yield Task(day, Step.SCORE, after=waiting.id, through=waiting.through)
        return
    settlements = [Task(day, Step.SETTLE, book, config, after=runs.last_request(Step.SETTLE, book)) for book in books]
    yield from settlements
    yield Task(day, Step.SCORE, "", config)
    if not (yield from _run_models(runs, Task(day, Step.TRAIN, "", config, models=setup.config.forecast.models))):
        return
    for book in (task.book for task in settlements if runs.is_done(task)):  # an outage holds up its own book only
        inputs = f"{setup.fingerprint}-{runs.id_of(Step.SETTLE, book)}"
        last = runs.get(Step.DECIDE, book)
        asked_for = last.models if last and last.fingerprint == inputs else ()
        if asked_for and (request := runs.last_request(Step.TRAIN, book)):  # its strategy wants another model
            training = Task(day, Step.TRAIN, book, config, after=request, models=asked_for[-1:])
            if not (yield from _run_models(runs, training)):
                continue
        yield Task(day, Step.DECIDE, book, inputs, models=asked_for)


def _run_models(runs: CycleRuns, training: Task) -> Generator[Task, None, bool]:
    """Yields `training`, and then the forecasts of the same models. Returns whether both are done."""
    yield training
    if not runs.is_done(training):
        return False
    yield (forecasting := replace(training, step=Step.FORECAST, after=runs.id_of(Step.TRAIN, training.book)))
    return runs.is_done(forecasting)
