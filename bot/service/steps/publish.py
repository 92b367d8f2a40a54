"""Write logs/, and send the day's summary and ping. No other step waits for this one."""

from collections.abc import Callable
from datetime import date

from loguru import logger

from bot.core.errors import BotError
from bot.ledger.queries.journal import Fact
from bot.ledger.queries.step_store import Outcome, StepResult, Task
from bot.review.health import last_complete_evening
from bot.review.log_files import summary, write_logs
from bot.service.alerts import ping, send_alert
from bot.service.context import Context
from bot.service.cycle import Cycle


def run(cycle: Cycle, task: Task) -> StepResult:
    """Each of the three parts is tried, whatever becomes of the others. Each returns its problem, if any."""
    problems = []
    for part in (_write_stale_logs, _send_summary, _send_ping):
        try:
            problems.append(part(cycle))
        except (BotError, OSError) as error:
            problems.append(str(error))
        except Exception as fault:  # noqa: BLE001 - a fault in a report must not hold back the ping
            logger.exception("Publishing failed")
            problems.append(f"{type(fault).__name__}: {fault}. See logs/bot.log.")
    return StepResult(Outcome.FAILED, " ".join(filter(None, problems))) if any(problems) else StepResult()


def _write_stale_logs(cycle: Cycle) -> str:
    context, journal = cycle.context, cycle.context.ledger.journal
    books = context.ledger.books.listed(None)
    if books and not (context.workspace.logs / "pnl.csv").exists():  # as after a restore
        journal.mark_logs_stale(books[0].started)
    if not (stale := journal.fact(Fact.LOGS_STALE_SINCE)):
        return ""
    since = date.fromisoformat(stale)
    problems = write_logs(context.ledger, context.workspace, context.calendar, since, html=cycle.draws_report)
    for problem in problems:
        context.note(context.day_in_progress, "warning", problem)
    if not problems:
        journal.set_fact(Fact.LOGS_STALE_SINCE, None)
    return problems[0] if problems else ""


def _send_summary(cycle: Cycle) -> str:
    context, secrets = cycle.context, cycle.context.workspace.secrets()

    def send(day: date) -> bool:
        return not secrets.alert_urls or send_alert(secrets, f"paperbot {day}", summary(context.ledger, day))

    return "" if _once_a_day(context, Fact.SUMMARY_SENT, send) else "The summary could not be sent."


def _send_ping(cycle: Cycle) -> str:
    context, secrets = cycle.context, cycle.context.workspace.secrets()
    is_sent = _once_a_day(context, Fact.PING_SENT, lambda _: not secrets.ping_url or ping(secrets))
    return "" if is_sent else "The ping could not be sent."


def _once_a_day(context: Context, sent: Fact, send: Callable[[date], bool]) -> bool:
    """Send for the last finished evening, unless that has been done. Returns whether nothing is left to send."""
    journal, evening = context.ledger.journal, last_complete_evening(context.ledger, context.config.books)
    if evening is None or journal.fact(sent) == evening.isoformat():
        return True
    if is_sent := send(evening):
        journal.set_fact(sent, evening.isoformat())
    return is_sent
