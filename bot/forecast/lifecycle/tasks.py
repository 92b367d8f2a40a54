"""Fitting and forecasting as plain functions of values, so that any worker can run them."""

from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np

from bot.core.arrays import Flags
from bot.core.errors import BadInput, BotError
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import LOOKBACK
from bot.forecast.inputs.series import has_bar
from bot.forecast.models.catalog import ModelSpec
from bot.forecast.models.estimator import Fitted
from bot.market.bars import Bars


def training_rows(spec: ModelSpec, present: Flags) -> tuple[int, int]:
    """The start and stop rows to train on: from the first bar up to the holdout.

    `present` is (day, symbol). The holdout is a share of the shortest history, so that every symbol keeps enough.
    """
    held_out = int(spec.training_data.holdout * present.sum(axis=0).min())
    rows = np.flatnonzero(present.any(axis=1))
    return int(rows[0]), int(rows[-1 - held_out]) + 1


def first_row_read(warm_up: int, bars: Bars, trained_until: date, start: int) -> int:
    """The row from which a fit reads bars, in order to forecast from row `start` on.

    Moving averages and a network's state depend a little on where they begin. So the beginning is tied to the fit's
    last training day, and a day's forecast is the same whether it is made alone or in a backtest.
    """
    return max(min(bars.row(trained_until), start) - LOOKBACK - warm_up, 0)


def check(spec: ModelSpec) -> None:
    """Raises BadInput if a user's forecaster does not load, or does not accept its settings."""
    spec.build()


def fit(spec: ModelSpec, bars: Bars, related: Bars) -> Fitted:
    """Train. Raises BotError if the fit holds a NaN or an infinity, or a network's last-day forecast is infinite.

    A NaN in that forecast passes, as it stands for no forecast: a symbol may have no bar on that day.
    """
    estimator = spec.build()
    fitted = dict(estimator.learn(bars, related))
    finite = all(np.isfinite(values).all() for values in fitted.values())
    if finite and spec.kind == "recurrent":
        first = first_row_read(spec.warm_up, bars, bars.last_day, len(bars.dates))
        recent = bars.rows(first, None)
        latest = estimator.forecast(fitted, recent, related.rows(first, None), start=len(recent.dates) - 1)
        finite = not (np.isinf(latest.expected_return).any() or np.isinf(latest.quantiles).any())
    if not finite:
        raise BotError("the new model was refused, as its numbers are not finite")
    return fitted


def forecast(spec: ModelSpec, fitted: Fitted, bars: Bars, symbols: Sequence[str], start: int) -> Forecasts:
    """Forecasts for `symbols` from row `start` on. `bars` also holds the spec's `extra_symbols`."""
    return spec.build().forecast(fitted, bars.select(symbols), bars.select(spec.extra_symbols), start)


def fit_at_lengths(
    spec: ModelSpec, bars: Bars, symbols: Sequence[str], train_until: date, lengths: Sequence[int] = ()
) -> Iterator[tuple[int, Forecasts]]:
    """For tuning: train on `symbols` together, and at each of `lengths` forecast every day after `train_until`.

    A length is a count of epochs if the spec has them, or else of steps.
    """
    estimator, start = spec.build(), bars.row(train_until) + 1
    counts = has_bar(bars.select(symbols).rows(None, start)).sum(axis=0)
    ready = sorted(symbol for symbol, count in zip(symbols, counts, strict=True) if count >= spec.min_days)
    if not ready:
        raise BadInput(f"it needs {spec.min_days} bars up to {train_until}, and has {counts.max()}")
    own, related = bars.select(ready), bars.select(spec.extra_symbols)
    rows = training_rows(spec, has_bar(own)[:start])
    first = first_row_read(spec.warm_up, bars, own.rows(*rows).last_day, start)
    for length, fitted in estimator.learn_at_lengths(own.rows(*rows), related.rows(*rows), lengths):
        yield length, forecast(spec, fitted, bars.rows(first, None), ready, start - first).select(symbols)
