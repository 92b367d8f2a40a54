"""The inputs that a model can name."""

from datetime import date

import numpy as np
import pandas as pd

from bot.forecast.inputs.features import features
from bot.forecast.inputs.series import PriceSeries
from tests.forecast.helpers import without
from tests.support import random_bars

BARS = random_bars(("AAA", "BBB", "CCC", "DDD"), "2021-01-04", "2022-12-30")


def test_indicators_are_the_usual_recursive_ones_with_empty_rows_dropped():
    bars = without(BARS, slice(50, 53), 0)
    close = pd.Series(bars.adj_close[:, 0]).dropna()
    ema = {span: close.ewm(span=span, adjust=False).mean() / close.iloc[-1] for span in (12, 20, 26)}
    change = close.diff().fillna(0)
    gain, loss = (each.clip(lower=0).ewm(alpha=1 / 14, adjust=False).mean() for each in (change, -change))
    made = features(PriceSeries(bars, bars), ["ema_20", "macd", "rsi"], bars.dates[-1:])[: len(close), 0]
    np.testing.assert_allclose(made.T, [ema[20], ema[12] - ema[26], 1 - 1 / (1 + gain / loss)], atol=1e-6)


def test_the_earnings_input_expects_a_jump_on_the_same_weekday_a_quarter_later():
    bars = BARS.select(["AAA"])
    jump = bars.row(date(2022, 4, 27))
    bars.volume[jump] *= 6
    bars.open[jump] *= 1.1
    tomorrow = features(PriceSeries(bars, bars), ["earnings"])[:, 0, 0]
    assert bars.dates[jump + tomorrow[jump : jump + 100].argmax()] == np.datetime64("2022-07-26")
