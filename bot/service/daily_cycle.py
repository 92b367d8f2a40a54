"""The whole day: its steps, their order, and which one is due.

A cycle works from one close. The evening is refresh, settle, score, train, forecast, decide and publish, and the next
morning is trade. What is due follows only from the cycle's recorded runs, the clock and the setup.
"""

from collections.abc import Callable, Iterator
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
    evening = list(evening_tasks(runs, day, setup))
    yield from evening
    if now >= morning_time(calendar, calendar.next(day)):
        decided = [task.book for task in evening if task.step == Step.DECIDE and runs.is_done(task)]
        for book in sorted(decided, key=lambda book: book == ACCOUNT):  # the account last: see `evening_tasks`
            yield Task(day, Step.TRADE, book, newer_than=runs.id_of(Step.DECIDE, book))
    last_run = max((run.id for run in runs if run.step != Step.PUBLISH), default=0)
    yield Task(day, Step.PUBLISH, newer_than=last_run)


def evening_tasks(runs: CycleRuns, day: date, setup: Setup) -> Iterator[Task]:
    """From `refresh` to `decide`.

    A step is due again when its fingerprint changes, as after an edit. It is also due again when a later row names it
    in `needs`: `adopt` and `reset` ask for `settle`, and a strategy that wants another model asks for `train`.
    """
    config_hash, books = setup.config_fingerprint, list(setup.config.books)
    if runs.has_finished(Step.TRADE, ACCOUNT) and (refreshed := runs.get(Step.REFRESH)):
        # Edits now wait for the next close. Only what has been begun and not finished is still due.
        config_hash = refreshed.fingerprint
        books = [book for book in books if runs.get(Step.SETTLE, book) and not runs.has_finished(Step.TRADE, book)]
    # Until the bars have been used, a restart fetches them again.
    last_start = 0 if runs.has_finished(Step.SETTLE, ACCOUNT) else runs.id_of(Step.START)
    refreshing = Task(day, Step.REFRESH, "", config_hash, newer_than=last_start)
    yield refreshing
    if not runs.is_done(refreshing):
        if (last := runs.get(Step.REFRESH)) and last.through:  # days missed earlier need not wait for today's bars
            yield from (Task(day, Step.SETTLE, book, newer_than=last.id, through=last.through) for book in books)
            yield Task(day, Step.SCORE, newer_than=last.id, through=last.through)
        return

    fetched = runs.id_of(Step.REFRESH)
    settling = [Task(day, Step.SETTLE, book, config_hash, runs.last_request(Step.SETTLE, book)) for book in books]
    modelling = _model_tasks(runs, Task(day, Step.TRAIN, "", config_hash, fetched, setup.config.forecast.models))
    yield from (*settling, Task(day, Step.SCORE, "", config_hash, fetched), *modelling)
    if not all(map(runs.is_done, modelling)):
        return

    for book in (task.book for task in settling if runs.is_done(task)):  # an outage holds up its own book only
        inputs = f"{setup.fingerprint}-{runs.id_of(Step.SETTLE, book)}"
        last = runs.get(Step.DECIDE, book)
        requested = last.models if last and last.fingerprint == inputs else ()
        modelling = []
        if requested and (request := runs.last_request(Step.TRAIN, book)):
            modelling = _model_tasks(runs, Task(day, Step.TRAIN, book, config_hash, request, models=requested[-1:]))
        yield from modelling
        if all(map(runs.is_done, modelling)):
            yield Task(day, Step.DECIDE, book, inputs, models=requested)


def _model_tasks(runs: CycleRuns, training: Task) -> list[Task]:
    """`training` and, once that is done, the forecasts of the same models."""
    forecasting = replace(training, step=Step.FORECAST, newer_than=runs.id_of(Step.TRAIN, training.book))
    return [training, forecasting] if runs.is_done(training) else [training]
