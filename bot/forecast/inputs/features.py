"""The inputs that a model can name in the config, and the features that they stand for.

An input is a name such as "rsi_14". Each gives one feature, which is a (bar, symbol) array; "earnings" gives several.
Below, N is a span in days, means are exponentially weighted, and a "scaled" value is divided by the symbol's current
volatility: the standard deviation of its daily returns over USUAL_SPAN days.

    ratio            the close over the previous close, such as 1.01
    return           the day's log return, scaled
    return_N         the log return over N days, scaled, and divided by the square root of N
    trend_N          the mean daily log return over N days, scaled
    move             the size of the day's log return, scaled
    gap              the log return from the previous close to the open, scaled
    range            the day's own log(high / low), scaled
    range_N          the log of the typical scaled range of the last N days, which is a geometric mean
    volatility       the log of the current volatility: how wild the symbol is
    volatility_N     the log of N days' volatility over the current one: above 0 if those days were the wilder
    relative_volume  log volume less its mean over USUAL_SPAN days
    rsi, rsi_N       Wilder's relative strength index over 14 or N days, from 0 to 1
    earnings         signs that an announcement is due or has just passed: see `earnings_features`

The rest are in money or shares. With an anchor day they stay levels (see `features`). Without one they are:

    open, high, low, close  that price less the previous close, as a share of the close, scaled; adj_close is close
    ema_N                   the N-day exponential moving average less the close, as a share of the close, scaled
    macd                    the 12-day average less the 26-day one, as a share of the close, scaled
    volume                  the same as relative_volume
    symbol:SPY              that symbol's log return, over its own volatility
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from bot.core.arrays import Dates, Floats
from bot.core.errors import suggest
from bot.core.names import canonical_symbol
from bot.forecast.inputs.earnings import earnings_features
from bot.forecast.inputs.risk import trend, typical_range
from bot.forecast.inputs.running import ema, lagged, recent_mean
from bot.forecast.inputs.series import MIN_VOLATILITY, USUAL_SPAN, PriceSeries

LOOKBACK = 300  # trading days that a model reads before its first forecast, so that its moving averages have settled
SYMBOL_PREFIX = "symbol:"  # as in "symbol:SPY", which makes another symbol's close an input
PRICES = ("open", "high", "low", "close", "adj_close")
_NAME_WITH_SPAN = re.compile(r"(?P<measure>ema|rsi|return|trend|range|volatility)_(?P<span>[1-9]\d{0,2})")


def _rsi(series: PriceSeries, span: int) -> Floats:
    """Wilder's relative strength index, from 0 to 1."""
    change = np.nan_to_num(series.close - lagged(series.close, 1))
    wilder_span = 2 * span - 1  # gives Wilder's smoothing rate, 1 / span
    gain, movement = ema(np.maximum(change, 0), wilder_span), ema(np.abs(change), wilder_span)
    return gain / np.where(movement > 0, movement, np.nan)


def _return_over(series: PriceSeries, span: int) -> Floats:
    """The return over `span` days, in standard deviations of such a return."""
    scaled: Floats = np.log(series.close / lagged(series.close, span)) / series.volatility / span**0.5
    return scaled


# The inputs that do not depend on the level of the price.
_MEASURES: dict[str, Callable[[PriceSeries], Floats]] = {
    "ratio": lambda series: np.exp(series.returns),
    "return": lambda series: series.returns / series.volatility,
    "move": lambda series: np.abs(series.returns) / series.volatility,
    "gap": lambda series: series.gap / series.volatility,
    "range": lambda series: series.day_range / series.volatility,
    "volatility": lambda series: np.log(series.volatility),
    "relative_volume": lambda series: series.relative_volume,
    "rsi": lambda series: _rsi(series, 14),
}
_MEASURES_WITH_SPAN: dict[str, Callable[[PriceSeries, int], Floats]] = {
    "rsi": _rsi,
    "range": typical_range,
    "trend": trend,
    "return": _return_over,
    "volatility": lambda series, span: np.log(series.volatility_over(span) / series.volatility),
}
_PLAIN_NAMES = (*PRICES, "volume", "macd", "earnings", *_MEASURES)


def _canonical_input(text: str) -> str:
    name = text.strip().lower().replace(" ", "_")
    if name.startswith(SYMBOL_PREFIX):
        return SYMBOL_PREFIX + canonical_symbol(text.partition(":")[2])
    if name not in _PLAIN_NAMES and not _NAME_WITH_SPAN.fullmatch(name):
        examples = ("ema_20", "rsi_14", "return_5", "trend_5", "range_5", "volatility_5", "symbol:SPY")
        raise ValueError(f"unknown input '{text}'. {suggest(name, (*_PLAIN_NAMES, *examples))}")
    return name


InputName = Annotated[str, AfterValidator(_canonical_input)]


def symbols_in(inputs: Sequence[str]) -> tuple[str, ...]:
    """The symbols that inputs such as "symbol:SPY" name."""
    return tuple(name.removeprefix(SYMBOL_PREFIX) for name in inputs if name.startswith(SYMBOL_PREFIX))


def features(series: PriceSeries, inputs: Sequence[str], anchor: Dates | None = None) -> Floats:
    """The inputs as float32 (bar, symbol, feature), NaN where one is unknown.

    Raw prices and volumes are never given, as a later dividend or split rescales them. Without `anchor`, they are
    given as changes, in units of volatility or against the usual volume. With it, they stay levels, and are divided by
    the close or the usual volume of that one day.
    """
    columns = [each.astype(np.float32) for name in inputs for each in _features_of(series, name, anchor)]
    return np.stack(columns, axis=-1)


def _features_of(series: PriceSeries, name: str, anchor: Dates | None) -> Iterator[Floats]:
    with_span = _NAME_WITH_SPAN.fullmatch(name)
    if name in _MEASURES:
        yield _MEASURES[name](series)
    elif with_span and with_span["measure"] in _MEASURES_WITH_SPAN:
        yield _MEASURES_WITH_SPAN[with_span["measure"]](series, int(with_span["span"]))
    elif name == "earnings":
        yield from earnings_features(series)
    elif name == "volume":
        yield _volume(series, anchor)
    elif name.startswith(SYMBOL_PREFIX):
        yield _related_symbol(series, name.removeprefix(SYMBOL_PREFIX), anchor)
    elif name == "macd":
        yield _scaled_price(series, ema(series.close, 12) - ema(series.close, 26), 0, anchor)
    elif with_span:  # only ema_N is left
        yield _scaled_price(series, ema(series.close, int(with_span["span"])), series.close, anchor)
    else:
        yield _scaled_price(series, series.price(name), lagged(series.close, 1), anchor)


def _scaled_price(series: PriceSeries, level: Floats, reference: Floats | float, anchor: Dates | None) -> Floats:
    """`level`, which is in money: its distance from `reference` in daily volatilities, or over the anchor's close."""
    if anchor is None:
        return (level - reference) / series.close / series.volatility
    return level / series.value_on(anchor, series.close)


def _volume(series: PriceSeries, anchor: Dates | None) -> Floats:
    if anchor is None:
        return series.relative_volume
    usual = series.value_on(anchor, recent_mean(series.volume, USUAL_SPAN))
    return series.volume / np.where(usual > 0, usual, np.nan)


def _related_symbol(series: PriceSeries, symbol: str, anchor: Dates | None) -> Floats:
    """Another symbol's return over its own volatility, or its close over that of the anchor day."""
    close = series.related_close(symbol)
    if anchor is not None:
        return close / series.value_on(anchor, close)
    returns = np.log(close / lagged(close, 1))
    volatility = np.maximum(np.sqrt(recent_mean(returns**2, USUAL_SPAN)), MIN_VOLATILITY)
    scaled: Floats = returns / volatility
    return scaled
