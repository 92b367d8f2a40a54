"""The main model's forecasts symbol by symbol: how the recent ones did, and the prices that it now expects."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import BAND_HIGH, BAND_LOW, MAX_HORIZON, Forecasts
from bot.ledger.ledger import Ledger
from bot.ledger.queries.forecast_store import ForecastBatch, joined
from bot.market.calendar import Calendar
from bot.review.views.day_review import DayReview
from bot.review.views.predictions import outcome_of
from bot.review.views.skill import main_model_first

_RETURN_PLACES = 5


class PastReturns(NamedTuple):
    """Next-day simple returns, each shaped (day,). `low` and `high` are the edges of the 80% band."""

    expected: Floats
    low: Floats
    high: Floats
    outcome: Floats


class PricePath(NamedTuple):
    """Prices from the last close to the longest horizon, each shaped (day,)."""

    expected: Floats
    low: Floats
    high: Floats
    has_band: bool


@dataclass(frozen=True)
class SymbolForecasts:
    """`past` and `ahead` are by symbol, and run over `past_days` and `days_ahead`."""

    model: str
    symbols_forecast: int  # how many the model forecast, which may be more than are here
    past_days: list[date]
    past: dict[str, PastReturns]
    days_ahead: list[date]
    ahead: dict[str, PricePath]


def symbol_forecasts(
    review: DayReview, calendar: Calendar, held: Sequence[str], *, most_days: int, most_symbols: int
) -> SymbolForecasts | None:
    """The `held` symbols come first. None if no model forecast a price in the last `most_days` days."""
    days = [day for day in review.summary.days if day <= review.day][-most_days:]
    if not (batches := _latest_price_forecasts(review.ledger, days)):
        return None
    model, made_on = batches[0].model, batches[0].day
    latest = joined(batches)
    last_close = np.concatenate([batch.arrays["last_close"] for batch in batches])
    column = {symbol: index for index, symbol in enumerate(latest.symbols) if np.isfinite(last_close[index])}
    symbols = [symbol for symbol in dict.fromkeys([*held, *sorted(column)]) if symbol in column][:most_symbols]
    past_days, past = _past_returns(review.ledger, model, days[0], made_on, symbols)
    days_ahead = [calendar.shift(made_on, horizon) for horizon in range(MAX_HORIZON + 1)]
    ahead = {symbol: _price_path(latest, column[symbol], float(last_close[column[symbol]])) for symbol in symbols}
    return SymbolForecasts(model, len(column), past_days, past, days_ahead, ahead)


def _latest_price_forecasts(ledger: Ledger, days: list[date]) -> list[ForecastBatch]:
    """One model's batches from the last day that has any. A model that gives bands is preferred."""
    batches = next((found for day in reversed(days) if (found := ledger.forecasts.batches(day, day))), [])
    with_bands = [batch.model for batch in batches if np.isfinite(batch.arrays["quantiles"]).any()]
    with_prices = [batch.model for batch in batches if np.isfinite(batch.arrays["expected_return"]).any()]
    models = main_model_first(with_bands) or main_model_first(with_prices)
    return [batch for batch in batches if batch.model == models[0]] if models else []


def _past_returns(
    ledger: Ledger, model: str, first: date, last: date, symbols: list[str]
) -> tuple[list[date], dict[str, PastReturns]]:
    """The days that were forecast and have closed, and each symbol's returns on them."""
    batches_by_day: dict[date, list[ForecastBatch]] = {}
    for batch in ledger.forecasts.batches(first, last, model):
        batches_by_day.setdefault(batch.day, []).append(batch)
    days, log_returns = [], []
    for outcome in ledger.forecasts.outcomes(first, last):
        if outcome.horizon == 1 and outcome.arrays and outcome.made_on in batches_by_day:
            made = joined(batches_by_day[outcome.made_on]).select(symbols)
            expected, quantiles = made.expected_return[0, :, 0], made.quantiles[0, :, 0]
            realised = outcome_of(outcome, "realised_return", symbols)
            log_returns.append([expected, quantiles[:, BAND_LOW], quantiles[:, BAND_HIGH], realised])
            days.append(outcome.target_date)
    shape = (len(days), len(PastReturns._fields), len(symbols))
    returns = np.expm1(np.reshape(log_returns, shape)).round(_RETURN_PLACES)
    return days, {symbol: PastReturns(*returns[:, :, index].T) for index, symbol in enumerate(symbols)}


def _price_path(latest: Forecasts, column: int, close: float) -> PricePath:
    quantiles = latest.quantiles[0, column]
    log_returns = np.array([latest.expected_return[0, column], quantiles[:, BAND_LOW], quantiles[:, BAND_HIGH]], float)
    at_the_close = np.zeros((len(log_returns), 1))
    expected, low, high = close * np.exp(np.hstack([at_the_close, log_returns]))
    return PricePath(expected, low, high, has_band=bool(np.isfinite(quantiles).any()))
