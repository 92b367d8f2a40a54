"""The step after the close. Each part skips what the ledger shows as done, so it can be killed and run again."""

from datetime import date, timedelta

import numpy as np

from bot.core.config import ACCOUNT
from bot.core.errors import BotError, some
from bot.ledger.database import LedgerError, SqlRow
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.journal import Fact
from bot.market.bars import Bars
from bot.market.timetable import LATE_DATA_WAIT, evening_time
from bot.service.books import broker_for, open_book, rest_unlisted_books
from bot.service.context import Context
from bot.service.deciding import decide_books
from bot.service.forecasting import Forecasting, awaited_symbols, score_due
from bot.service.settling import settle

# Covers the longest history that a strategy may ask for.
_HISTORY = timedelta(days=2000)
_LOOKBACK = timedelta(days=400)


class LateData(BotError):
    """The day's bars have not all come yet."""


def run_evening(context: Context, day: date, refetch: bool = True, forecast: bool = True) -> None:
    """With `refetch` off, only symbols that lack the day's bar are fetched; with `forecast` off, none is added."""
    ledger = context.ledger
    is_repeat = ledger.journal.finished(day, "evening") is not None
    bars = _fresh_bars(context, day, refetch and not is_repeat, wait=not is_repeat)
    context.logs_change_from(min([day, *(context.calendar.next(row.day) for row in ledger.books.listed())]))
    failures = _settle_books(context, bars)
    score_due(context, bars)
    forecasting = Forecasting(context, day, forecast)
    forecasting.make(context.config.forecast.models, bars)

    opens = context.calendar.open(context.calendar.next(day))
    # An edit made before the open counts as made in time even if it is only read later: it uses no newer data.
    before_open = (context.setup.edited_at if is_repeat else context.clock.now()) < opens
    with context.trade_lock:
        books = [
            stored for name in context.config.books if name not in failures and (stored := ledger.books.active(name))
        ]
        if _was_closed(context, bars):
            _carry_decisions_over(context, books, day)
        undecided = [stored for stored in books if _needs_decision(context, stored, before_open)]
        decide_books(context, undecided, bars, forecasting, before_open)
    for failure in failures.values():
        raise failure
    ledger.journal.finish(day, "evening", context.clock.now(), context.setup.fingerprint)


def _fresh_bars(context: Context, day: date, refetch: bool, wait: bool) -> Bars:
    market, symbols = context.market, context.market.symbols()
    books = [context.ledger.books.get(row.id) for row in _books_in_play(context)]
    held = [symbol for stored in books for symbol in stored.book.over(()).symbols]
    ordered = [order.symbol for stored in books for order in context.ledger.orders.pending(stored.id)]
    wanted = tuple(dict.fromkeys([*symbols, context.config.benchmark, *held, *ordered, *awaited_symbols(context, day)]))
    lacking = wanted if refetch else _lacking(market.load(wanted, day, day))
    problems = market.refresh(lacking)
    bars = market.load(wanted, min([day - _HISTORY, *(stored.day - _LOOKBACK for stored in books)]), day)

    if _was_closed(context, bars):
        return bars
    last_two = bars.rows(-2, None).select(symbols)
    missing = _lacking(last_two)
    # A symbol that had no bar yesterday either is not worth waiting for.
    late = sorted(set(missing) - set(_lacking(last_two.rows(None, 1))))
    deadline = evening_time(context.calendar, day) + LATE_DATA_WAIT
    # With no bar at all the source is down, unless the benchmark shows that these symbols have stopped trading.
    is_down = len(missing) == len(symbols) and bool(late or _lacking(bars.select([context.config.benchmark])))
    if is_down or (late and wait and context.clock.now() < deadline):
        _settle_earlier_days(context, bars)
        cause = next((f" ({symbol}: {problems[symbol]})" for symbol in late or missing if symbol in problems), "")
        until = "" if is_down else f" The others go on without it at {deadline:%H:%M}."
        raise LateData(f"Waiting for the bar of {day} for {some(late or missing)}{cause}.{until}")
    for symbol, problem in problems.items():
        if symbol in symbols or symbol in held:
            context.note(day, "warning", f"{symbol}: {problem}")
    return bars


def _settle_earlier_days(context: Context, bars: Bars) -> None:
    """Days missed during downtime need not wait for the latest one's bars."""
    priced = np.flatnonzero(~np.isnan(bars.close[:-1]).all(axis=1))
    books = context.ledger.books.listed()
    if books and priced.size and min(row.day for row in books) < (earlier := bars.rows(None, priced[-1] + 1)).last_day:
        _settle_books(context, earlier)
        score_due(context, earlier)


def _was_closed(context: Context, bars: Bars) -> bool:
    """The calendar has the last day as a trading day, but the broker said otherwise and no symbol has a bar."""
    is_named = len(bars.dates) > 0 and context.ledger.journal.fact(Fact.CLOSED_DAY) == bars.last_day.isoformat()
    return is_named and bool(np.isnan(bars.close[-1]).all())


def _carry_decisions_over(context: Context, books: list[StoredBook], day: date) -> None:
    """No price has changed, so what could not be traded is traded at the next open."""
    ledger = context.ledger
    for stored in books:
        made = ledger.decisions.latest(stored.id, context.calendar.previous(day))
        has_traded = any(order.filled_quantity for order in ledger.orders.between(stored.id, day, day))
        if made and not has_traded and ledger.decisions.latest(stored.id, day) is None:
            ledger.decisions.carry_over(made, day)


def _books_in_play(context: Context) -> list[SqlRow]:
    """The active ones, and resting ones that the config may be bringing back."""
    config = context.config
    resting = [
        row
        for row in context.ledger.books.listed("resting")
        if row.name in config.books and (row.name != ACCOUNT or row.venue.startswith(config.broker.kind))
    ]
    return [*context.ledger.books.listed(), *resting]


def _lacking(bars: Bars) -> tuple[str, ...]:
    """Symbols with no bar on the last day."""
    return tuple(bars.symbols[index] for index in np.flatnonzero(np.isnan(bars.close[-1:]).all(axis=0)))


def _settle_books(context: Context, bars: Bars) -> dict[str, BotError]:
    """A broker's outage holds up its own book only."""
    failures = {}
    with context.trade_lock:
        rest_unlisted_books(context)
        for name in context.config.books:
            try:
                desk = broker_for(context, name)
                stored = open_book(context, name, desk, bars)
                context.logs_change_from(min(context.calendar.next(stored.day), bars.last_day))
                settle(context, stored, desk, bars)
            except LedgerError:
                raise
            except BotError as error:
                failures[name] = error
    return failures


def _needs_decision(context: Context, stored: StoredBook, before_open: bool) -> bool:
    made = context.ledger.decisions.latest(stored.id, stored.day)
    if made is None:
        return True
    return not made.traded and made.setup != context.setup.fingerprint and (before_open or not made.setup)
