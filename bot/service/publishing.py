"""Telling the owner: logs, alerts and the ping. None of it can stop the trading."""

from collections.abc import Callable
from datetime import date, datetime, timedelta

from loguru import logger

from bot.core.errors import BotError
from bot.core.secrets import Secrets
from bot.ledger.queries.journal import Fact
from bot.review.log_files import summary, write_logs
from bot.service.alerts import ping, send_alert
from bot.service.context import Context

RETRY = timedelta(minutes=5)
REPEAT_ALERT = timedelta(hours=6)
MOST_ALERT_LINES = 20


class Publisher:
    def __init__(self) -> None:
        self.html = True  # a fast rehearsal turns this off until its last day
        self._last_tried: dict[str, datetime] = {}
        self._alerted_directly: datetime | None = None

    def publish(self, context: Context) -> None:
        parts = {
            "logs": self.write_logs,
            "alerts": self._send_events,
            "summary": self._send_summary,
            "ping": self._ping,
        }
        for name, part in parts.items():
            if self._is_time(name, context):
                try:
                    if part(context):
                        del self._last_tried[name]
                    else:
                        logger.warning("The {} could not be sent out, and will be tried again", name)
                except (BotError, OSError) as error:
                    logger.error("The {} could not be sent out: {}", name, error)
                except Exception:  # noqa: BLE001 - a fault in a report must not stop the trading
                    logger.exception("The {} could not be sent out", name)

    def retry_at_once(self) -> None:
        """A step has been finished, so what held up the logs may have passed."""
        self._last_tried.clear()

    def alert_directly(self, context: Context, text: str) -> None:
        """For when the ledger cannot hold the event."""
        now = context.clock.now()
        is_due = self._alerted_directly is None or abs(now - self._alerted_directly) >= REPEAT_ALERT
        if is_due and send_alert(context.workspace.secrets(), "paperbot needs attention", text):
            self._alerted_directly = now

    def _is_time(self, name: str, context: Context) -> bool:
        now = context.clock.now()
        if name in self._last_tried and abs(now - self._last_tried[name]) < RETRY:
            return False
        self._last_tried[name] = now
        return True

    def write_logs(self, context: Context) -> bool:
        journal = context.ledger.journal
        if not (stale := journal.fact(Fact.LOGS_STALE_SINCE)):
            return True
        since = date.fromisoformat(stale)
        problems = write_logs(context.ledger, context.workspace, context.calendar, since, html=self.html)
        for problem in problems:
            context.note(context.day_in_progress, "warning", problem)
        if not problems:
            journal.set_fact(Fact.LOGS_STALE_SINCE, None)
        return not problems

    def _send_events(self, context: Context) -> bool:
        if not (events := context.ledger.journal.unalerted()):
            return True
        secrets = context.workspace.secrets()
        gravest_first = sorted(events, key=lambda event: event.level != "error")
        lines = [f"{event.book}: {event.text}".removeprefix(": ") for event in gravest_first[:MOST_ALERT_LINES]]
        more = [f"and {len(events) - len(lines)} more, in logs/bot.log"] if len(events) > len(lines) else []
        if secrets.alert_urls and not send_alert(secrets, "paperbot needs attention", "\n".join(lines + more)):
            return False
        context.ledger.journal.mark_alerted(events[-1].id)
        return True

    def _send_summary(self, context: Context) -> bool:
        def send(secrets: Secrets, day: date) -> bool:
            return not secrets.alert_urls or send_alert(secrets, f"paperbot {day}", summary(context.ledger, day))

        return _once_a_day(context, Fact.SUMMARY_SENT, send)

    def _ping(self, context: Context) -> bool:
        return _once_a_day(context, Fact.PING_SENT, lambda secrets, _: not secrets.ping_url or ping(secrets))


def _once_a_day(context: Context, sent: Fact, send: Callable[[Secrets, date], bool]) -> bool:
    """Send for the last finished evening, unless that has been done. Returns whether nothing is left to send."""
    journal = context.ledger.journal
    day = journal.last_finished("evening")
    if day is None or journal.fact(sent) == day.isoformat():
        return True
    if is_sent := send(context.workspace.secrets(), day):
        journal.set_fact(sent, day.isoformat())
    return is_sent
