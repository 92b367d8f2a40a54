"""When a step that did not finish is tried again."""

from datetime import datetime, timedelta

from bot.ledger.queries.step_store import RETRIED_AFTER_A_PAUSE, CycleRuns, Outcome, Step, Task

RETRY = timedelta(minutes=1)
SLOW_RETRY = timedelta(minutes=5)  # for late bars, and for logs or messages that could not be sent out


def is_due(task: Task, runs: CycleRuns, now: datetime) -> bool:
    return not runs.is_done(task) and retry_time(task, runs, now) is None


def retry_time(task: Task, runs: CycleRuns, now: datetime) -> datetime | None:
    """The end of the pause after a run that failed or found no bars. New inputs or a restart end the pause early."""
    run = runs.matching(task)
    if not run or not run.ended_at or run.outcome not in RETRIED_AFTER_A_PAUSE or run.id < runs.id_of(Step.START):
        return None
    retry = run.ended_at + (SLOW_RETRY if run.outcome == Outcome.WAITING or run.step == Step.PUBLISH else RETRY)
    return retry if run.ended_at <= now < retry else None
