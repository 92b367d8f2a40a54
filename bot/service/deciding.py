"""Asking each book's strategy, and recording what it will trade."""

from collections.abc import Sequence

import numpy as np
from loguru import logger

from bot.core.errors import some, suggest
from bot.forecast.forecasts import Forecasts
from bot.ledger.queries.book_store import StoredBook
from bot.market.bars import Bars
from bot.portfolio.decision import Decision, decide
from bot.portfolio.reasons import WORDS, Reason
from bot.service.context import Context
from bot.service.forecasting import Forecasting
from bot.strategy.day import MAX_HISTORY, MarketView
from bot.strategy.sandbox import answers
from bot.strategy.strategy import StrategyResult

_WORTH_AN_ALERT = (Reason.NO_BAR, Reason.NO_FORECAST, Reason.STOP_LOSS, Reason.DRAWDOWN)


def decide_books(
    context: Context, books: Sequence[StoredBook], bars: Bars, forecasting: Forecasting, before_open: bool
) -> None:
    symbols, day = context.market.symbols(), bars.last_day
    listed = bars.rows(-MAX_HISTORY - 1, None).select(symbols)
    for stored in books:
        book = stored.book = stored.book.over(symbols)
        book.price = np.where(
            book.price > 0, book.price, np.nan_to_num(bars.rows(-1, None).select(book.symbols).close[0])
        )
    for stored, answer in zip(books, _ask(context, books, listed, bars, forecasting), strict=True):
        spec = context.setup.spec_of(stored.name)
        decision = decide(stored.book, answer, ~np.isnan(listed.close[-1]), context.config.limits)
        with context.ledger.transaction():
            context.ledger.books.save(stored)
            about = {"setup": context.setup.fingerprint, "failure": answer.failure, "before_open": before_open}
            context.ledger.decisions.add(
                stored.id, day, decision, spec, spec.rule(symbols), context.clock.now(), **about
            )
            if answer.failure:
                context.note(day, "error", f"{spec.name} failed, so the book is held: {answer.failure}", stored.name)
            _note_limits(context, stored, decision)


def _ask(
    context: Context, books: Sequence[StoredBook], listed: Bars, bars: Bars, forecasting: Forecasting
) -> list[StrategyResult]:
    """A strategy that wants a model which has not been run is asked again once it has."""
    given: dict[int, StrategyResult] = {}
    tried: dict[str, Forecasts | None] = {}
    while waiting := [stored for stored in books if stored.id not in given]:
        stored_today = {name: made.select(listed.symbols) for name, made in forecasting.stored().items()}
        questions = [(context.setup.spec_of(stored.name), stored.book) for stored in waiting]
        seconds, stop = context.config.limits.strategy_seconds, context.clock.stop
        replies = answers(questions, MarketView(listed, tried | stored_today), context.executor, seconds, stop)
        for stored, reply in zip(waiting, replies, strict=True):
            if isinstance(reply, StrategyResult):
                given[stored.id] = reply
            elif reply not in (known := forecasting.models.names):
                given[stored.id] = StrategyResult(
                    failure=f"it asked for an unknown model '{reply}'. {suggest(reply, known)}"
                )
            elif reply not in tried:
                tried[reply] = None
                forecasting.make([reply], bars)
    return [given[stored.id] for stored in books]


def _note_limits(context: Context, stored: StoredBook, decision: Decision) -> None:
    for reason, words in WORDS.items():
        if hit := [decision.symbols[index] for index in np.flatnonzero(decision.reasons & reason)]:
            if reason in _WORTH_AN_ALERT:
                context.note(stored.day, "warning", f"{some(hit)}: {words}", stored.name)
            else:
                logger.info("{}: {}: {}", stored.name, some(hit), words)
