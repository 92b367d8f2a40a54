"""A linear regression beside the network, on inputs that clearly predict the next day's return: the `shortcut` setting.

A briefly trained network misses even a strong signal, and a long-trained one learns noise. So a few regressors are
picked by forward selection, with a strict test of significance. On most real prices none passes, and the path adds
nothing. A regressor is a (lag, feature) pair: one feature, as it was `lag` bars ago.
"""

import numpy as np

from bot.core.arrays import Floats, Ints
from bot.forecast.inputs.series import PriceSeries

LAGS = 5
MAX_REGRESSORS = 4
MIN_T_STATISTIC = 4.2  # by chance, one of 120 candidates gets this far in one fit of 300


def select_regressors(series: PriceSeries, inputs: Floats, next_day: Floats) -> Ints:
    """(regressor, 2): the lag and the feature of each, the most significant first.

    `inputs` are standardised, as (bar, symbol, feature). `next_day` is the target, as (bar, symbol).
    """
    inputs_by_day = np.nan_to_num(series.to_day_rows(inputs), copy=False)
    known = np.isfinite(next_day)
    rows, symbols = known.nonzero()
    residuals = np.where(known, next_day - next_day[known].mean(), 0)
    regressors = np.empty((0, 2), int)
    while len(regressors) < MAX_REGRESSORS:
        residuals_by_day = np.nan_to_num(series.to_day_rows(residuals))
        scores = np.array([_t_statistics(inputs_by_day, residuals_by_day, lag) for lag in range(LAGS)])
        if scores.max() < MIN_T_STATISTIC:
            break
        regressors = np.vstack([regressors, np.unravel_index(scores.argmax(), scores.shape)])
        values = regressor_values(regressors, inputs, rows, symbols)
        residuals[known] -= values @ np.linalg.lstsq(values, residuals[known])[0]
    return regressors


def _t_statistics(inputs: Floats, residuals: Floats, lag: int) -> Floats:
    """(feature,): the absolute t statistic of each lagged feature's covariance with the (day, symbol) residuals.

    Symbols move together, so errors are clustered by day: the sum over a day's symbols is one observation.
    """
    daily_products = (residuals[lag:, None] @ inputs[: len(inputs) - lag])[:, 0]  # (day, feature)
    scores: Floats = np.abs(daily_products.sum(axis=0)) / (np.linalg.norm(daily_products, axis=0) + 1e-9)
    return scores


def regressor_values(regressors: Ints, inputs: Floats, rows: Ints, symbols: Ints) -> Floats:
    """(point, regressor), at the points that `rows` and `symbols` give in the (bar, symbol, feature) `inputs`."""
    lags, features = regressors.T
    values: Floats = inputs[np.maximum(rows[:, None] - lags, 0), symbols[:, None], features]
    return values
