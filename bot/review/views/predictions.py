"""A month of forecasts beside their outcomes, as CSV."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from bot.core.arrays import Floats, reorder
from bot.forecast.forecasts import BASELINE, SCORED_HORIZONS
from bot.ledger.ledger import Ledger
from bot.ledger.queries.forecast_store import ForecastBatch, ForecastOutcome
from bot.market.calendar import Calendar
from bot.review.text.tables import csv_cell, csv_lines

HEADING = "made_on,symbol,model,model_id,horizon,target_date,last_close,predicted_close,p_up,realised_close\n"


def outcome_of(outcome: ForecastOutcome | None, field: str, symbols: Sequence[str]) -> Floats:
    """NaN where it is not known."""
    if outcome is None or not outcome.arrays:
        return np.full(len(symbols), np.nan)
    return reorder(outcome.arrays[field], outcome.arrays["symbols"].tolist(), symbols)


def predicted_closes(batch: ForecastBatch) -> Floats:
    """Shaped (symbol, horizon - 1)."""
    prices: Floats = batch.arrays["last_close"][:, None] * np.exp(batch.arrays["expected_return"].astype(float))
    return prices


def predictions_csv(ledger: Ledger, calendar: Calendar, first: date, last: date) -> str | None:
    """None if no forecast was made on those days. Lines are joined by hand: a month can have 100,000."""
    outcomes = {(each.made_on, each.horizon): each for each in ledger.forecasts.outcomes(first, last)}
    realised: dict[tuple[date, int, tuple[str, ...]], list[str]] = {}
    quoted: dict[tuple[str, ...], list[str]] = {}
    pieces = []
    for batch in ledger.forecasts.batches(first, last):
        if batch.model == BASELINE:
            continue
        if batch.symbols not in quoted:
            quoted[batch.symbols] = csv_lines([csv_cell(symbol)] for symbol in batch.symbols).splitlines()
        model = csv_lines([[csv_cell(batch.model), csv_cell(batch.model_id)]]).strip()
        closes, predicted, p_up = _cells(batch.arrays["last_close"]), predicted_closes(batch), batch.arrays["p_up"]
        for horizon in SCORED_HORIZONS:
            outcome, key = outcomes.get((batch.day, horizon)), (batch.day, horizon, batch.symbols)
            if key not in realised:
                realised[key] = _cells(outcome_of(outcome, "realised_close", batch.symbols))
            target = outcome.target_date if outcome else calendar.shift(batch.day, horizon)
            day, middle = str(batch.day), f"{model},{horizon},{target}"
            said = (_cells(predicted[:, horizon - 1]), _cells(p_up[:, horizon - 1], "%.6f"))
            lines = zip(quoted[batch.symbols], closes, *said, realised[key], strict=True)
            pieces += [
                f"{day},{symbol},{middle},{close},{price},{chance},{came}\n"
                for symbol, close, price, chance, came in lines
                if price or chance
            ]
    return HEADING + "".join(pieces) if pieces else None


def _cells(values: Floats, pattern: str = "%.10g") -> list[str]:
    return (f"{pattern}," * len(values) % tuple(values.tolist())).replace("nan", "").split(",")[:-1]
