"""A linear path beside the network, for inputs that beyond doubt foretell the next day's return.

A briefly trained network misses even a strong signal, and a long-trained one learns noise. On most real prices no
input passes the test, and the path adds nothing.
"""

import numpy as np

from bot.core.arrays import Floats, Ints
from bot.forecast.inputs.series import Series

LAGS = 5
MOST_TERMS = 4
BEYOND_DOUBT = 4.2  # standard errors; by chance, one of 120 candidates gets this far in one fit of 300


def find_terms(series: Series, inputs: Floats, next_day: Floats) -> Ints:
    """(lag, feature) pairs, the clearest first. A day counts as one observation, as symbols move together."""
    by_day = np.nan_to_num(series.by_day(inputs), copy=False)
    known = np.isfinite(next_day)
    rows, symbols = known.nonzero()
    unexplained = np.where(known, next_day - next_day[known].mean(), 0)
    terms = np.empty((0, 2), int)
    while len(terms) < MOST_TERMS:
        outcomes, days = np.nan_to_num(series.by_day(unexplained)), len(by_day)
        daily = [(outcomes[lag:, None] @ by_day[: days - lag])[:, 0] for lag in range(LAGS)]
        scores = np.array([np.abs(each.sum(axis=0)) / (np.linalg.norm(each, axis=0) + 1e-9) for each in daily])
        if scores.max() < BEYOND_DOUBT:
            break
        terms = np.vstack([terms, np.unravel_index(scores.argmax(), scores.shape)])
        values = term_values(terms, inputs, rows, symbols)
        unexplained[known] -= values @ np.linalg.lstsq(values, unexplained[known])[0]
    return terms


def term_values(terms: Ints, inputs: Floats, rows: Ints, symbols: Ints) -> Floats:
    lags, features = terms.T
    values: Floats = inputs[np.maximum(rows[:, None] - lags, 0), symbols[:, None], features]
    return values
