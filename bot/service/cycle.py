"""What the steps of one cycle share. It is only a cache: a step that starts with a new one does the same work."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bot.core.config import ACCOUNT
from bot.forecast.forecasts import BASELINE, MAX_HORIZON
from bot.ledger.queries.book_store import StoredBook
from bot.ledger.queries.step_store import Outcome, Step
from bot.market.bars import Bars
from bot.service.context import Context
from bot.strategy.day import MAX_HISTORY

if TYPE_CHECKING:
    from bot.forecast.lifecycle.manager import ModelManager

# Covers the longest history that a strategy may ask for.
_STRATEGY_HISTORY = timedelta(days=2000)
# Before a book's last settled day: enough to find the last closes of a symbol that has long been halted.
_SETTLING_HISTORY = timedelta(days=400)


@dataclass
class Cycle:
    context: Context
    day: date  # the close that it works from
    draws_report: bool = True  # a rehearsal leaves out report.html until its last day, since nobody reads it
    is_dry_run: bool = False  # the ledger is a copy, so the files that the real one names must stay

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """The configured ones. Finding them may mean listing a folder of price files."""
        return self.context.market.symbols()

    @cached_property
    def models(self) -> "ModelManager":
        from bot.forecast.lifecycle.manager import ModelManager  # the morning needs no model, and starts sooner

        context = self.context
        return ModelManager(context.workspace, context.config, context.calendar, context.executor, context.clock.stop)

    @cached_property
    def bars(self) -> Bars:
        """The stored bars of `symbols_needed`, up to `day`."""
        starts = (stored.day - _SETTLING_HISTORY for stored in self._books)
        return self.context.market.load(self.symbols_needed, min([self.day - _STRATEGY_HISTORY, *starts]), self.day)

    @cached_property
    def strategy_bars(self) -> Bars:
        """What a strategy may see: the config's symbols, as far back as it can ask."""
        return self.bars.rows(-MAX_HISTORY - 1, None).select(self.symbols)

    @cached_property
    def symbols_in_use(self) -> list[str]:
        return [symbol for stored in self._books for symbol in stored.book.symbols_in_use]

    @cached_property
    def symbols_needed(self) -> tuple[str, ...]:
        """The config's, the benchmark, and any other that is held, on order or still to be scored."""
        ledger, market = self.context.ledger, self.context.market
        ordered = [order.symbol for stored in self._books for order in ledger.orders.pending(stored.id)]
        unscored = ledger.forecasts.outcomes_due(market.calendar.shift(self.day, MAX_HORIZON))
        forecast = {
            symbol
            for made_on in {outcome.made_on for outcome in unscored}
            for batch in ledger.forecasts.batches(made_on, made_on, BASELINE)
            for symbol in batch.symbols
        }
        others = [self.context.config.benchmark, *self.symbols_in_use, *ordered, *sorted(forecast)]
        return tuple(dict.fromkeys([*self.symbols, *others]))

    @property
    def market_was_closed(self) -> bool:
        """The calendar has `day` as a trading day, but the broker said otherwise, and no symbol has a bar."""
        eve = self.context.calendar.previous(self.day)
        broker_said_so = self.context.ledger.steps.has_outcome(eve, Step.TRADE, [Outcome.MARKET_CLOSED])
        return broker_said_so and len(self.bars.dates) > 0 and bool(np.isnan(self.bars.close[-1]).all())

    def forget_bars(self) -> None:
        """Have them loaded again, because the store has changed."""
        for name in ("bars", "strategy_bars"):
            vars(self).pop(name, None)

    @cached_property
    def _books(self) -> list[StoredBook]:
        """The active ones, and resting ones that the config may be bringing back."""
        config, books = self.context.config, self.context.ledger.books
        returning = [
            row
            for row in books.listed("resting")
            if row.name in config.books and (row.name != ACCOUNT or row.venue.startswith(config.broker.kind))
        ]
        return [books.get(row.id) for row in (*books.listed(), *returning)]
