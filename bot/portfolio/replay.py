"""A strategy through past days, by the same functions as the service. It runs users' code, so belongs in a worker."""

import faulthandler
import os
import sys
import time
from collections.abc import Generator, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from bot.core.arrays import Floats
from bot.core.config import Config
from bot.market.corporate_actions import distribution_yields
from bot.portfolio.book import Book, Fills
from bot.portfolio.decision import decide
from bot.portfolio.round_trips import Holdings
from bot.portfolio.simulated_fills import fill_orders, starting_cash
from bot.strategy.day import Day, ForecastNeeded, ForecastRequest, MarketView
from bot.strategy.loader import StrategySpec
from bot.strategy.strategy import ask


@dataclass(frozen=True)
class Replay:
    equity: Floats  # at each close, from the first decision's on
    cash: Floats
    holdings: Holdings
    failures: dict[date, str]  # the days on which the strategy failed and its book was held


def replay_in_worker(spec: StrategySpec, market: MarketView, first: int, config: Config) -> Replay | ForecastRequest:
    """The process ends if one decision takes longer than the limit."""
    rows = _with_watchdog(range(first, len(market.bars.dates)), config.limits.strategy_seconds)
    try:
        with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
            return replay(spec, market, first, config, rows)
    except ForecastNeeded as needed:
        return needed.request
    finally:
        rows.close()


def replay(
    spec: StrategySpec, market: MarketView, first: int, config: Config, rows: Iterable[int] | None = None
) -> Replay:
    """The first decision is made at the close of row `first`."""
    bars, strategy, is_first = market.bars, spec.build(), True
    book, days = Book.open(bars.symbols, starting_cash(config)), len(bars.dates) - first
    yields, has_bar = distribution_yields(bars), ~np.isnan(bars.close)
    equity, cash = np.zeros((2, days))
    by_symbol = np.zeros((days, 6, len(bars.symbols)))
    fills, failures = Fills.none(len(bars.symbols)), {}
    for row in rows or range(first, len(bars.dates)):
        result = book.settle(fills, yields[row] * book.values, bars.close[row])
        equity[row - first], cash[row - first] = book.equity, book.cash
        by_symbol[row - first] = book.shares, result.by_symbol, *fills[:4]
        if row + 1 == len(bars.dates):
            break
        wanted = ask(strategy, Day(market, row, book, is_first))
        decision = decide(book, wanted, has_bar[row], config.limits)
        tomorrow = bars.open[row + 1], bars.close[row + 1]
        fills = fill_orders(book, decision.sell, decision.buy, *tomorrow, config.broker.cost_bps)
        if wanted.failure:
            failures[bars.dates[row].item()] = wanted.failure
        elif is_first and decision.took_effect(fills):
            is_first = False
    return Replay(equity, cash, Holdings(bars.dates[first:], bars.symbols, *by_symbol.swapaxes(0, 1)), failures)


def _with_watchdog(rows: range, seconds: float) -> Generator[int, None, None]:
    """Yields `rows`, and ends the process if one of them takes longer than `seconds`.

    faulthandler's timer also ends a loop that is stuck in C. Setting it is slow, so that is done once a second.
    """
    set_at = -np.inf
    with Path(os.devnull).open("w") as nowhere:
        try:
            for row in rows:
                if time.monotonic() - set_at > 1:
                    set_at = time.monotonic()
                    faulthandler.dump_traceback_later(seconds + 1, file=nowhere, exit=True)
                yield row
        finally:
            faulthandler.cancel_dump_traceback_later()
