"""The inputs that a model can name in the config."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from bot.core.arrays import Dates, Floats
from bot.core.errors import suggest
from bot.core.names import canonical_symbol
from bot.forecast.inputs.risk import earnings_due, results_out, trend, usual_range
from bot.forecast.inputs.series import LEAST_VOLATILITY, Series, ema, lagged, recent_mean

LOOKBACK = 300  # trading days before its first forecast that a model reads
OTHER_SYMBOL = "symbol:"
PRICES = ("open", "high", "low", "close", "adj_close")
_SPANNED = re.compile(r"(ema|rsi|return|trend|range|volatility)_([1-9]\d{0,2})")


def _rsi(series: Series, span: int) -> Floats:
    """Wilder's index, from 0 to 1."""
    change = np.nan_to_num(series.close - lagged(series.close, 1))
    gain, movement = (ema(each, 2 * span - 1) for each in (np.maximum(change, 0), np.abs(change)))
    return gain / np.where(movement > 0, movement, np.nan)


def _earnings(series: Series) -> Iterator[Floats]:
    """Whether results look due tomorrow, the day after or in each of the next two weeks, or are just out."""
    today, *due = earnings_due(series)
    yield from (due[0], due[0] * series.surge.clip(-0.3, 1), due[1])
    yield from (np.sqrt(np.add.reduce([day**2 for day in week])) for week in (due[:5], due[5:]))
    yield from (series.shock, today * series.shock, results_out(series))


_MEASURES: dict[str, Callable[[Series], Floats]] = {
    "ratio": lambda series: np.exp(series.returns),
    "return": lambda series: series.returns / series.volatility,
    "move": lambda series: np.abs(series.returns) / series.volatility,
    "gap": lambda series: series.gap / series.volatility,
    "range": lambda series: series.day_range / series.volatility,
    "volatility": lambda series: np.log(series.volatility),
    "relative_volume": lambda series: series.relative_volume,
    "rsi": lambda series: _rsi(series, 14),
}
_SPANNED_MEASURES: dict[str, Callable[[Series, int], Floats]] = {
    "rsi": _rsi,
    "range": usual_range,
    "trend": trend,
    "return": lambda series, span: np.log(series.close / lagged(series.close, span)) / series.volatility / span**0.5,
    "volatility": lambda series, span: np.log(series.volatility_over(span) / series.volatility),
}
_NAMES = (*PRICES, "volume", "macd", "earnings", *_MEASURES)


def _input_name(text: str) -> str:
    name = text.strip().lower().replace(" ", "_")
    if name.startswith(OTHER_SYMBOL):
        return OTHER_SYMBOL + canonical_symbol(text.partition(":")[2])
    if name not in _NAMES and not _SPANNED.fullmatch(name):
        examples = ("ema_20", "rsi_14", "return_5", "trend_5", "range_5", "volatility_5", "symbol:SPY")
        raise ValueError(f"unknown input '{text}'. {suggest(name, (*_NAMES, *examples))}")
    return name


Input = Annotated[str, AfterValidator(_input_name)]


def symbols_in(inputs: Sequence[str]) -> tuple[str, ...]:
    return tuple(name.removeprefix(OTHER_SYMBOL) for name in inputs if name.startswith(OTHER_SYMBOL))


def features(series: Series, inputs: Sequence[str], anchor: Dates | None = None) -> Floats:
    """The inputs as (bar, symbol, feature), NaN where one is unknown.

    Prices and volume are given against that day's own, or with `anchor` as levels against that one day's.
    Either way a later dividend or split, which rescales history, changes nothing.
    """
    columns = [each.astype(np.float32) for name in inputs for each in _columns(series, name, anchor)]
    return np.stack(columns, axis=-1)


def _columns(series: Series, name: str, anchor: Dates | None) -> Iterator[Floats]:
    spanned = _SPANNED.fullmatch(name)
    if name in _MEASURES:
        yield _MEASURES[name](series)
    elif name == "earnings":
        yield from _earnings(series)
    elif spanned and spanned[1] in _SPANNED_MEASURES:
        yield _SPANNED_MEASURES[spanned[1]](series, int(spanned[2]))
    elif name == "volume":
        yield _volume(series, anchor)
    elif name.startswith(OTHER_SYMBOL):
        yield _other_symbol(series, name.removeprefix(OTHER_SYMBOL), anchor)
    else:
        level: Floats
        usual: Floats
        if name == "macd":
            level, usual = ema(series.close, 12) - ema(series.close, 26), np.zeros_like(series.close)
        elif spanned:
            level, usual = ema(series.close, int(spanned[2])), series.close
        else:
            level, usual = series.price(name), lagged(series.close, 1)
        if anchor is None:
            yield (level - usual) / series.close / series.volatility
        else:
            yield level / series.on(anchor, series.close)


def _volume(series: Series, anchor: Dates | None) -> Floats:
    if anchor is None:
        return series.relative_volume
    usual = series.on(anchor, recent_mean(series.volume, 40))
    return series.volume / np.where(usual > 0, usual, np.nan)


def _other_symbol(series: Series, symbol: str, anchor: Dates | None) -> Floats:
    close = series.other_close(symbol)
    if anchor is not None:
        return close / series.on(anchor, close)
    returns = np.log(close / lagged(close, 1))
    scaled: Floats = returns / np.maximum(np.sqrt(recent_mean(returns**2, 40)), LEAST_VOLATILITY)
    return scaled
