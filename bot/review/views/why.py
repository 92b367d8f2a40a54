"""One symbol's way from a bar to a fill, or the step at which it stopped."""

from collections.abc import Iterator
from datetime import date
from itertools import chain

import numpy as np

from bot.core.config import ACCOUNT
from bot.core.errors import BadInput, suggest
from bot.forecast.forecasts import BASELINE, SCORED_HORIZONS
from bot.ledger.ledger import Ledger
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.forecast_store import ForecastBatch
from bot.portfolio.orders import AT_BROKER, UNSENT, State
from bot.portfolio.reasons import Reason, in_words
from bot.review.text.tables import RETURN, Row, plural
from bot.review.views.day_review import LedgerSummary
from bot.review.views.order_history import filled_value, order_rows
from bot.review.views.pnl_history import PnlHistory
from bot.review.views.skill import main_first

WHY_COLUMNS = ("close", "step", "detail")
Steps = Iterator[tuple[str, str]]


def chains(record: LedgerSummary, book: PnlHistory, symbol: str, day: date | None) -> dict[str, list[Row]]:
    """By title: what led to the day's trade, and what followed from its close."""
    row = len(book.between(last=day or date.max)) - 1
    if row < 0 or (day and day > max(book.day(-1), _last_order_day(record.ledger, book))):
        raise BadInput(f"Nothing is recorded for {day}. Choose a --date from {book.day(0)} to {book.day(-1)}.")
    rows = [row - 1, row] if row and day in (None, book.day(row)) else [row]
    decided = [
        made.decision.symbols for each in rows if (made := record.ledger.decisions.latest(book.id, book.day(each)))
    ]
    known = {*record.config.symbols, *record.ledger.books.get(book.id).book.symbols, *chain.from_iterable(decided)}
    if symbol not in known and not order_rows(record.ledger, book.id, symbol=symbol, latest=1):
        raise BadInput(f"{symbol} is not in the config, and {book.name} has never traded it. {suggest(symbol, known)}")
    found = {}
    for each in rows:
        traded = book.day(each + 1) if each + 1 < len(book) else "the next trading day"
        title = f"{symbol} in {book.name}: decided at the close of {book.day(each)}, for {traded}"
        found[title] = _chain(record.ledger, book, symbol, each)
    return found


def _last_order_day(ledger: Ledger, book: PnlHistory) -> date:
    return next((order["date"] for order in order_rows(ledger, book.id, latest=1)), date.min)


def _chain(ledger: Ledger, book: PnlHistory, symbol: str, row: int) -> list[Row]:
    """What followed from the close of the book's day `row`."""
    day = book.day(row)
    is_last = row == len(book) - 1
    until = date.max if is_last else book.day(row + 1)
    placed = [order for order in order_rows(ledger, book.id, day, until, symbol) if order["date"] > day]
    made = ledger.decisions.latest(book.id, day)
    steps = list(_deciding(ledger, made, symbol))
    if placed:
        steps += [step for order in placed for step in _trading(order, book.is_simulated)]
    elif made and symbol in made.decision.symbols:
        steps += _untraded(ledger, book, made, symbol, is_last)
    noticed = [event for each in {day, day if is_last else until} for event in ledger.journal.events(each)]
    steps += [
        ("note", f"{event.day}, {event.text}")
        for event in sorted(noticed, key=lambda event: event.id)
        if event.text.startswith(f"{symbol}: ") and event.book in ("", book.name)
    ]
    return [dict(zip(WHY_COLUMNS, (day, *step), strict=True)) for step in steps]


def _deciding(ledger: Ledger, made: StoredDecision | None, symbol: str) -> Steps:
    if made is None:
        yield "stopped", "no decision was made from this close: the bot was not running, or had not finished"
        return
    decision = made.decision
    if symbol not in decision.symbols:
        yield "stopped", "it was neither in the config nor held"
        return
    index = decision.symbols.index(symbol)
    reasons = int(decision.reasons[index])
    yield "bar", "none for this day" if reasons & Reason.NO_BAR else f"closed at {decision.price[index]:,.2f}"
    batches = {each.model: each for each in ledger.forecasts.batches(made.day, made.day) if symbol in each.symbols}
    models = main_first(batches) + [BASELINE] * (batches.keys() == {BASELINE})
    said = [f"{model}: {words}" for model in models if (words := _forecast(batches[model], symbol))]
    yield from (("forecast", words) for words in said or ["none"])
    held = f"the book held {decision.current[index]:.2%}"
    if made.failure:
        yield "target", f"{made.strategy} failed ({made.failure}), and {held}"
    else:
        yield "target", f"{made.strategy} wanted {decision.wanted[index]:.2%}, and {held}"
    yield "limits", f"{'; '.join(in_words(reasons)) or 'none applied'}: target {decision.target[index]:.2%}"


def _forecast(batch: ForecastBatch, symbol: str) -> str:
    index = batch.symbols.index(symbol)
    expected, p_up, quantiles = (batch.arrays[name][index] for name in ("expected_return", "p_up", "quantiles"))
    horizons = []
    for horizon in SCORED_HORIZONS:
        move, chance = np.expm1(expected[horizon - 1]), p_up[horizon - 1]
        parts = [f"{move:{RETURN}}"] * bool(np.isfinite(move)) + [f"P(up) {chance:.1%}"] * bool(np.isfinite(chance))
        if horizon == 1 and np.isfinite(band := np.expm1(quantiles[0, [1, -2]])).all():
            parts.append(f"80% band {band[0]:+.1%} to {band[1]:+.1%}")
        if parts:
            horizons.append(f"{plural(horizon, 'day')} {', '.join(parts)}")
    return "; ".join(horizons)


def _untraded(ledger: Ledger, book: PnlHistory, made: StoredDecision, symbol: str, is_last: bool) -> Steps:
    decision = made.decision
    index = decision.symbols.index(symbol)
    sell, buy = decision.sell[index], decision.buy[index]
    if not (sell or buy):
        cause = "; ".join(in_words(int(decision.reasons[index])))
        content = "the book already has its target" if decision.current[index] else "the strategy wanted none of it"
        yield "stopped", f"no order: {cause or ('the strategy failed' if made.failure else content)}"
        return
    yield "order", f"planned: {f'sell {sell:,.4f} shares' if sell else f'buy for {buy:,.2f}'} at the next open"
    if book.is_simulated and not made.before_open:
        yield "stopped", "the decision came after the open, too late for the simulator"
    elif not is_last:
        yield "stopped", "it was never placed: the bot was halted or not running, or the market was closed"
    elif book.name == ACCOUNT and ledger.journal.is_halted(symbol):
        yield "stopped", "trading is halted until `paperbot resume`"


def _trading(order: Row, is_simulated: bool) -> Steps:
    size = f"{order['quantity']:,.4f} shares" if order["quantity"] else f"for {order['amount'] or 0:,.2f}"
    limit = f", limit {order['limit_price']:,.2f}" if order["limit_price"] else ""
    purpose = f" ({order['reason'] or order['purpose']})" * (order["purpose"] != "trade")
    yield "order", f"{order['side']} {size} on {order['date']}{limit}{purpose}, id {order['client_order_id']}"
    if order["filled_quantity"]:
        opening = f"; the open was {order['open_price']:,.2f}" if order["open_price"] and not is_simulated else ""
        filled = f"{order['filled_quantity']:,.4f} shares at {order['fill_price']:,.2f} = {filled_value(order):,.2f}"
        yield "fill", f"{filled}, cost {order['cost']:,.2f}{opening}"
    if order["status"] in UNSENT + AT_BROKER:
        yield "fill", "booked in the evening, when the bar arrives" if is_simulated else f"waiting: {order['status']}"
    elif order["status"] != State.FILLED:
        yield "stopped", ": ".join(filter(None, [order["status"], order["note"]]))
