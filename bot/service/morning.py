"""The step after the open: each book trades the decision made from the last close."""

from datetime import date

from bot.brokers.simulator import Simulator
from bot.core.config import ACCOUNT
from bot.market.timetable import trading_ends
from bot.service.books import broker_for
from bot.service.context import Context
from bot.service.evening import run_evening


def run_morning(context: Context, day: date) -> None:
    ledger = context.ledger
    context.logs_change_from(day)
    with context.trade_lock:
        for row in ledger.books.listed():
            if row.name != ACCOUNT:
                Simulator(context).trade(ledger.books.get(row.id), day)
        if context.config.broker.kind == "alpaca" and context.clock.now() >= trading_ends(context.calendar, day):
            context.note(day, "warning", "the time for trading had passed, so no more orders were sent", ACCOUNT)
        else:
            _trade_account(context, day)
    ledger.journal.finish(day, "morning", context.clock.now(), context.setup.fingerprint)


def _trade_account(context: Context, day: date) -> None:
    desk, eve = broker_for(context, ACCOUNT), context.calendar.previous(day)
    stored = context.ledger.books.active(ACCOUNT)
    if stored is None or stored.venue != desk.venue:  # the account was reset or changed overnight
        run_evening(context, eve)
        stored = context.ledger.books.active(ACCOUNT)
    if stored and stored.venue == desk.venue:
        desk.trade(stored, day)
