"""Sending the ledger's warnings and errors to the owner. Trouble here never stops the trading."""

from datetime import datetime, timedelta

from loguru import logger

from bot.core.errors import BotError
from bot.service.alerts import send_alert
from bot.service.context import Context
from bot.service.retries import SLOW_RETRY

REPEAT_ALERT = timedelta(hours=6)
MOST_ALERT_LINES = 20
_TITLE = "paperbot needs attention"


class Outbox:
    def __init__(self) -> None:
        self._failed_at: datetime | None = None
        self._alerted_directly_at: datetime | None = None

    def send(self, context: Context) -> None:
        """Send the events that have not gone out yet, as one alert."""
        now = context.clock.now()
        if _is_within(SLOW_RETRY, self._failed_at, now):
            return
        try:
            is_sent = _send_events(context)
        except (BotError, OSError) as error:
            logger.error("{}", error)
            is_sent = False
        self._failed_at = None if is_sent else now
        if not is_sent:
            logger.warning("The alerts could not be sent out, and will be tried again")

    def alert_directly(self, context: Context, text: str) -> None:
        """For when the ledger cannot hold the event."""
        now = context.clock.now()
        is_recent = _is_within(REPEAT_ALERT, self._alerted_directly_at, now)
        if not is_recent and send_alert(context.workspace.secrets(), _TITLE, text):
            self._alerted_directly_at = now


def _is_within(span: timedelta, earlier: datetime | None, now: datetime) -> bool:
    return earlier is not None and abs(now - earlier) < span  # either way, since the clock may be set back


def _send_events(context: Context) -> bool:
    if not (events := context.ledger.journal.unalerted()):
        return True
    errors_first = sorted(events, key=lambda event: event.level != "error")[:MOST_ALERT_LINES]
    lines = [f"{event.book}: {event.text}" if event.book else event.text for event in errors_first]
    if len(events) > len(lines):
        lines.append(f"and {len(events) - len(lines)} more, in logs/bot.log")
    secrets = context.workspace.secrets()
    if secrets.alert_urls and not send_alert(secrets, _TITLE, "\n".join(lines)):
        return False
    context.ledger.journal.mark_alerted(events[-1].id)
    return True
