"""The fixed estimate of how far a price will move."""

from dataclasses import replace

import numpy as np

from bot.forecast.inputs.risk import likely_move
from bot.forecast.inputs.series import PriceSeries
from tests.forecast.helpers import with_returns
from tests.support import random_bars

BARS = random_bars(("AAA", "BBB"), "2020-01-02", "2022-12-30")
NOISE = np.random.default_rng(0).normal(0, 0.015, BARS.close.shape)


def ten_days_over_one(bars):
    move = likely_move(PriceSeries(bars, bars.select([])), 10)[300:]
    return np.mean(move[..., 9] / move[..., 0])


def test_far_risk_is_lower_where_days_cancel():
    cancelling = np.diff(NOISE, axis=0, prepend=0) / np.sqrt(2)
    assert ten_days_over_one(with_returns(BARS, cancelling)) < 0.95 * ten_days_over_one(with_returns(BARS, NOISE))


def test_a_calm_market_is_not_expected_to_last():
    prices = ("open", "high", "low", "close", "adj_close")
    calm = replace(BARS, **{price: np.cbrt(getattr(BARS, price)) for price in prices})  # a third of every move
    assert ten_days_over_one(calm) > 1.1 * ten_days_over_one(BARS)
