"""Recorded forecasts as prices, beside their outcomes."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from bot.core.arrays import Floats, reorder
from bot.forecast.forecasts import BASELINE, SCORED_HORIZONS
from bot.ledger.ledger import Ledger
from bot.ledger.queries.forecast_store import ForecastBatch, ForecastOutcome
from bot.market.calendar import Calendar


class PredictionRows(NamedTuple):
    """The rows of one day, model and horizon, held as columns because a month can have 100,000 rows.

    `symbol` and the arrays have an entry for each row, with NaN where a figure is not known.
    """

    made_on: date
    symbol: tuple[str, ...]
    model: str
    model_id: str
    horizon: int
    target_date: date
    last_close: Floats
    predicted_close: Floats
    p_up: Floats
    realised_close: Floats


def prediction_rows(ledger: Ledger, calendar: Calendar, first: date, last: date) -> Iterator[PredictionRows]:
    """The forecasts made on those days at the scored horizons, without the baseline's."""
    outcomes = {(each.made_on, each.horizon): each for each in ledger.forecasts.outcomes(first, last)}
    realised: dict[tuple[date, int, tuple[str, ...]], Floats] = {}  # shared by the models of a day
    for batch in ledger.forecasts.batches(first, last):
        if batch.model == BASELINE:
            continue
        predicted = predicted_closes(batch)
        for horizon in SCORED_HORIZONS:
            outcome = outcomes.get((batch.day, horizon))
            if (key := (batch.day, horizon, batch.symbols)) not in realised:
                realised[key] = outcome_of(outcome, "realised_close", batch.symbols)
            yield PredictionRows(
                made_on=batch.day,
                symbol=batch.symbols,
                model=batch.model,
                model_id=batch.model_id,
                horizon=horizon,
                target_date=outcome.target_date if outcome else calendar.shift(batch.day, horizon),
                last_close=batch.arrays["last_close"],
                predicted_close=predicted[:, horizon - 1],
                p_up=batch.arrays["p_up"][:, horizon - 1],
                realised_close=realised[key],
            )


def outcome_of(outcome: ForecastOutcome | None, field: str, symbols: Sequence[str]) -> Floats:
    """One field of an outcome in the order of `symbols`, with NaN where it is not known."""
    if outcome is None or not outcome.arrays:
        return np.full(len(symbols), np.nan)
    return reorder(outcome.arrays[field], outcome.arrays["symbols"].tolist(), symbols)


def predicted_closes(batch: ForecastBatch) -> Floats:
    """The prices that the expected log returns lead to, shaped (symbol, horizon). Column 0 is one day ahead."""
    prices: Floats = batch.arrays["last_close"][:, None] * np.exp(batch.arrays["expected_return"].astype(float))
    return prices
