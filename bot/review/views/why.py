"""Traces of one symbol from a day's bar to a fill, or to the step at which it stopped."""

from collections.abc import Iterator
from datetime import date

import numpy as np

from bot.core.config import ACCOUNT
from bot.core.errors import BadInput, suggest
from bot.forecast.forecasts import BAND_HIGH, BAND_LOW, BASELINE, SCORED_HORIZONS
from bot.ledger.ledger import Ledger
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.forecast_store import ForecastBatch
from bot.market.timetable import FillTime
from bot.portfolio.orders import AT_BROKER, UNSENT, OrderState
from bot.portfolio.reasons import Reason, in_words
from bot.review.views.day_review import LedgerSummary
from bot.review.views.order_history import filled_value, order_rows
from bot.review.views.pnl_history import PnlHistory
from bot.review.views.rows import Row
from bot.review.views.skill import main_model_first
from bot.review.wording import money, percent, plural, shares, signed_percent

WHY_COLUMNS = ("close", "step", "detail")
_Steps = Iterator[tuple[str, str]]  # each step's name, and what happened in it


def symbol_traces(summary: LedgerSummary, book: PnlHistory, symbol: str, day: date | None) -> dict[str, list[Row]]:
    """Rows of `WHY_COLUMNS` by title, for two decisions: the one that traded on `day`, and the one made at its close.

    `day` is the latest by default. One that has not closed, or is the book's first, has only one of the two.
    """
    ledger = summary.ledger
    line = len(book.between(last=day or date.max)) - 1
    if line < 0 or (day and day > max(book.day(-1), _last_order_day(ledger, book))):
        raise BadInput(f"Nothing is recorded for {day}. Choose a --date from {book.day(0)} to {book.day(-1)}.")
    lines = [line - 1, line] if line and day in (None, book.day(line)) else [line]
    _check_symbol(summary, book, symbol, [book.day(each) for each in lines])
    traces = {}
    for each in lines:
        traded_on = book.day(each + 1) if each + 1 < len(book) else "the next trading day"
        title = f"{symbol} in {book.name}: decided at the close of {book.day(each)}, for {traded_on}"
        traces[title] = _trace(ledger, book, symbol, each)
    return traces


def _last_order_day(ledger: Ledger, book: PnlHistory) -> date:
    return next((order["date"] for order in order_rows(ledger, book.id, latest=1)), date.min)


def _check_symbol(summary: LedgerSummary, book: PnlHistory, symbol: str, days: list[date]) -> None:
    """Refuse a symbol that the book has had nothing to do with, since it is probably misspelt."""
    ledger = summary.ledger
    known = {*summary.config.symbols, *ledger.books.get(book.id).book.symbols}
    for day in days:
        if made := ledger.decisions.latest(book.id, day):
            known.update(made.decision.symbols)
    if symbol not in known and not order_rows(ledger, book.id, symbol=symbol, latest=1):
        raise BadInput(f"{symbol} is not in the config, and {book.name} has never traded it. {suggest(symbol, known)}")


def _trace(ledger: Ledger, book: PnlHistory, symbol: str, line: int) -> list[Row]:
    """What followed from one close. `line` is that day's place in the book's history."""
    day = book.day(line)
    is_last = line == len(book) - 1
    until = date.max if is_last else book.day(line + 1)
    placed = [order for order in order_rows(ledger, book.id, day, until, symbol) if order["date"] > day]
    made = ledger.decisions.latest(book.id, day)
    steps = list(_decision_steps(ledger, made, symbol))
    if placed:
        steps += [step for order in placed for step in _order_steps(order, book.is_simulated)]
    elif made and symbol in made.decision.symbols:
        steps += _no_order_steps(ledger, book, made, symbol, is_last)
    events = [event for each in ([day] if is_last else [day, until]) for event in ledger.journal.events(each)]
    steps += [
        ("note", f"{event.day}, {event.text}")
        for event in sorted(events, key=lambda event: event.id)
        if event.text.startswith(f"{symbol}: ") and event.book in ("", book.name)
    ]
    return [dict(zip(WHY_COLUMNS, (day, *step), strict=True)) for step in steps]


def _decision_steps(ledger: Ledger, made: StoredDecision | None, symbol: str) -> _Steps:
    if made is None:
        yield "stopped", "no decision was made from this close: the bot was not running, or had not finished"
        return
    decision = made.decision
    if symbol not in decision.symbols:
        yield "stopped", "it was neither in the config nor held"
        return
    index = decision.symbols.index(symbol)
    reasons = int(decision.reasons[index])
    yield "bar", "none for this day" if reasons & Reason.NO_BAR else f"closed at {money(decision.price[index])}"
    for words in _forecasts(ledger, made.day, symbol) or ["none"]:
        yield "forecast", words
    held = f"the book held {percent(decision.current[index], 2)}"
    if made.failure:
        yield "target", f"{made.strategy} failed ({made.failure}), and {held}"
    else:
        yield "target", f"{made.strategy} wanted {percent(decision.wanted[index], 2)}, and {held}"
    yield "limits", f"{'; '.join(in_words(reasons)) or 'none applied'}: target {percent(decision.target[index], 2)}"


def _forecasts(ledger: Ledger, day: date, symbol: str) -> list[str]:
    """What each model said. The baseline is quoted only if there is no other."""
    batches = {batch.model: batch for batch in ledger.forecasts.batches(day, day) if symbol in batch.symbols}
    models = [BASELINE] if batches.keys() == {BASELINE} else main_model_first(batches)
    return [f"{model}: {words}" for model in models if (words := _forecast_words(batches[model], symbol))]


def _forecast_words(batch: ForecastBatch, symbol: str) -> str:
    index = batch.symbols.index(symbol)
    expected, p_up, quantiles = (batch.arrays[name][index] for name in ("expected_return", "p_up", "quantiles"))
    horizons = []
    for horizon in SCORED_HORIZONS:
        parts = []
        if np.isfinite(move := np.expm1(expected[horizon - 1])):
            parts.append(signed_percent(move))
        if np.isfinite(chance := p_up[horizon - 1]):
            parts.append(f"P(up) {percent(chance, 1)}")
        if horizon == 1 and np.isfinite(band := np.expm1(quantiles[0, [BAND_LOW, BAND_HIGH]])).all():
            parts.append(f"80% band {signed_percent(band[0], 1)} to {signed_percent(band[1], 1)}")
        if parts:
            horizons.append(f"{plural(horizon, 'day')} {', '.join(parts)}")
    return "; ".join(horizons)


def _no_order_steps(ledger: Ledger, book: PnlHistory, made: StoredDecision, symbol: str, is_last: bool) -> _Steps:
    """Why no order was placed, or none yet."""
    decision = made.decision
    index = decision.symbols.index(symbol)
    sell, buy = decision.sell[index], decision.buy[index]
    if not (sell or buy):
        if reasons := in_words(int(decision.reasons[index])):
            cause = "; ".join(reasons)
        elif made.failure:
            cause = "the strategy failed"
        elif decision.current[index]:
            cause = "the book already has its target"
        else:
            cause = "the strategy wanted none of it"
        yield "stopped", f"no order: {cause}"
        return
    planned = f"sell {shares(sell)}" if sell else f"buy for {money(buy)}"
    fills_at = made.fills_at if book.is_simulated else FillTime.OPEN
    yield "order", f"planned: {planned} at the next {'close' if fills_at == FillTime.CLOSE else 'open'}"
    if not fills_at.is_next_day:
        yield "stopped", "the decision came too late for the simulator to fill it on the next trading day"
    elif not is_last:
        yield "stopped", "it was never placed: the bot was halted or not running, or the market was closed"
    elif book.name == ACCOUNT and ledger.journal.is_halted(symbol):
        yield "stopped", "trading is halted until `paperbot resume`"


def _order_steps(order: Row, is_simulated: bool) -> _Steps:
    size = shares(order["quantity"]) if order["quantity"] else f"for {money(order['amount'] or 0)}"
    placed = f"{order['side']} {size} on {order['date']}"
    if order["limit_price"]:
        placed += f", limit {money(order['limit_price'])}"
    if order["purpose"] != "trade":
        placed += f" ({order['reason'] or order['purpose']})"
    yield "order", f"{placed}, id {order['client_order_id']}"
    if order["filled_quantity"]:
        fill = f"{shares(order['filled_quantity'])} at {money(order['fill_price'])} = {money(filled_value(order))}"
        fill += f", cost {money(order['cost'])}"
        if order["open_price"] and not is_simulated:
            fill += f"; the open was {money(order['open_price'])}"
        yield "fill", fill
    if order["status"] in UNSENT + AT_BROKER:
        yield "fill", "booked in the evening, when the bar arrives" if is_simulated else f"waiting: {order['status']}"
    elif order["status"] != OrderState.FILLED:
        yield "stopped", ": ".join(filter(None, [order["status"], order["note"]]))
