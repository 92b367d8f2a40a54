"""Running one step, with a ledger row for the run."""

from loguru import logger

from bot.core.errors import BotError
from bot.ledger.queries.step_store import RETRIED_AFTER_A_PAUSE, Outcome, Step, StepResult, Task
from bot.market.timetable import bars_overdue_time
from bot.service.cycle import Cycle
from bot.service.daily_cycle import STEPS


def run_step(cycle: Cycle, task: Task) -> BotError | None:
    """Returns why the step failed or is waiting, if it is. Raises only if the ledger cannot record the run."""
    context, name = cycle.context, f"{task.step} {task.book}".strip()
    run_id, error = context.ledger.steps.begin(task, context.clock.now()), None
    try:
        result = STEPS[task.step](cycle, task)
    except BotError as failure:
        error, result = failure, StepResult(Outcome.FAILED, str(failure))
    except Exception as fault:  # noqa: BLE001 - a fault in one step must not end months of service
        logger.exception("The step {} failed", name)
        result = StepResult(Outcome.FAILED, f"A step failed: {type(fault).__name__}: {fault}. See logs/bot.log.")
    with context.ledger.transaction():
        context.ledger.steps.end(run_id, result, context.clock.now())
        if result.outcome in RETRIED_AFTER_A_PAUSE and task.step != Step.PUBLISH:
            is_overdue = context.clock.now() >= bars_overdue_time(context.calendar, cycle.day)
            is_usual = result.outcome == Outcome.WAITING and not is_overdue
            context.note(context.day_in_progress, "info" if is_usual else "error", result.detail)
            return error or BotError(result.detail)
    level = "WARNING" if result.outcome in RETRIED_AFTER_A_PAUSE else "INFO"
    logger.log(level, "{} {}: {}", task.day, name, ", ".join(filter(None, [result.outcome, result.detail])))
    return None
