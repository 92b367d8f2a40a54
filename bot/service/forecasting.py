"""Putting forecasts on the record, and scoring them when their day comes."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property

import numpy as np
from loguru import logger

from bot.core.errors import BadInput
from bot.forecast.forecasts import BASELINE, MAX_HORIZON, SCORED_HORIZONS, Forecasts
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.scoring.scorecard import day_sums
from bot.ledger.queries.forecast_store import ForecastBatch, ForecastOutcome, by_model
from bot.market.bars import Bars
from bot.market.corporate_actions import PriceSnapshot
from bot.service.context import Context

# How long an outcome waits for a bar that is missing on its day.
OUTCOME_WAIT_DAYS = 5


class Forecasting:
    """One evening's forecasts."""

    def __init__(self, context: Context, day: date, may_add: bool = True) -> None:
        self._context, self._ledger, self._day, self._may_add = context, context.ledger, day, may_add

    @cached_property
    def models(self) -> ModelManager:
        context = self._context
        return ModelManager(context.workspace, context.config, context.calendar, context.executor, context.clock.stop)

    def stored(self) -> dict[str, Forecasts]:
        return by_model(self._ledger.forecasts.batches(self._day, self._day))

    def make(self, names: Sequence[str], bars: Bars) -> None:
        """Record what those models have not yet said today. A model that fails costs its forecasts, not the day."""
        try:
            if names and self._may_add:
                self._make(self.models.with_members([*names, BASELINE]), bars)
        except BadInput as error:
            self._context.note(self._day, "error", f"No forecasts: {error}")

    def _make(self, names: Sequence[str], bars: Bars) -> None:
        context, day, market = self._context, self._day, self._context.market
        symbols, extra = market.symbols(), self.models.extra_symbols(names)
        fresh = {symbol for symbol, close in zip(bars.symbols, bars.close[-1], strict=True) if close > 0} & set(symbols)
        said = {name: set(made.symbols) for name, made in self.stored().items()}
        if all(fresh <= said.get(name, set()) for name in names):
            return
        in_service = {name: each for name, each in self._ledger.models_in_service().items() if name in names}
        needed, since = tuple(dict.fromkeys([*symbols, *extra])), self.models.first_day_needed(in_service)
        market.refresh([symbol for symbol in extra if symbol not in bars.symbols])
        is_enough = since is not None and since >= bars.dates[0].item() and set(needed) <= set(bars.symbols)
        recent = bars.select(needed).since(since) if since and is_enough else market.load(needed, since, day)
        retrained = self.models.retrain(names, recent, symbols, in_service, lambda: market.load(needed, until=day))
        if retrained.trained:
            recent = market.load(needed, self.models.first_day_needed(retrained.in_service), day)
        served = self.models.serve(names, recent, symbols, retrained.in_service)

        now = context.clock.now()
        late = now >= context.calendar.open(context.calendar.next(day))
        with self._ledger.transaction():
            self._ledger.put_in_service(retrained.in_service)
            for name in retrained.trained:
                context.note(day, "info", f"Trained {name}")
            for text in retrained.notes + served.notes:
                context.note(day, "warning", text)
            for name, made in served.forecasts.items():
                spoke = ~(np.isnan(made.expected_return[0]) & np.isnan(made.p_up[0])).all(axis=1)
                new = [each for each, has in zip(symbols, spoke, strict=True) if has and each not in said.get(name, ())]
                if new:
                    own = bars.rows(-_BASIS_ROWS, None).select(new)
                    record = (made.select(new), own.close[-1], PriceSnapshot.of(own), now, late)
                    self._ledger.forecasts.add(name, served.model_ids[name], *record)
            for horizon in SCORED_HORIZONS if served.forecasts else ():
                self._ledger.forecasts.await_outcome(day, horizon, context.calendar.shift(day, horizon))
        logger.info("Forecast from {} with {}", day, ", ".join(served.forecasts) or "no model")


_BASIS_ROWS = 30


def awaited_symbols(context: Context, day: date) -> list[str]:
    """Those with a forecast whose day may not have been scored: their bars are needed even out of the config."""
    due = context.ledger.forecasts.outcomes_due(context.calendar.shift(day, MAX_HORIZON))
    batches = (batch for made_on in {each.made_on for each in due} for batch in _batches(context, made_on, BASELINE))
    return sorted({symbol for batch in batches for symbol in batch.symbols})


def score_due(context: Context, bars: Bars) -> None:
    for due in context.ledger.forecasts.outcomes_due(bars.last_day):
        batches = _batches(context, due.made_on)
        symbols = tuple(dict.fromkeys(symbol for batch in batches for symbol in batch.symbols))
        own = bars.rows(max(bars.row(due.made_on) - _BASIS_ROWS, 0), bars.row(due.target_date) + 1).select(symbols)
        splits = np.ones(len(symbols))
        for batch in {batch.symbols: batch for batch in batches}.values():
            splits = np.where(splits == 1, batch.basis.splits_since(own), splits)
        realised = np.log(own.adj_close[-1] / own.adj_close[own.row(due.made_on)])
        arrays = {"symbols": np.array(symbols), "realised_close": own.close[-1] * splits, "realised_return": realised}
        made = {name: each.select(symbols) for name, each in by_model([b for b in batches if not b.late]).items()}
        sums = {name: day_sums(each, made.get(BASELINE), due.horizon, realised[None])[0] for name, each in made.items()}
        final = not np.isnan(realised).any() or bars.row(due.target_date) + OUTCOME_WAIT_DAYS < len(bars.dates)
        with context.ledger.transaction():
            context.logs_change_from(due.target_date)
            context.ledger.forecasts.record_outcome(
                ForecastOutcome(due.made_on, due.horizon, due.target_date, arrays), sums, final
            )


def _batches(context: Context, day: date, model: str | None = None) -> list[ForecastBatch]:
    return context.ledger.forecasts.batches(day, day, model)
