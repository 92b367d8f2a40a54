"""The market study: each stock's forecast errors in price, and how they are spread over the market."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from bot.core.arrays import Floats
from bot.market.bars import Bars
from bot.research.evaluation.evaluate import Evaluation, Row

# One stock's errors, over all of its scored forecasts.
ERRORS = (
    "relative_mse",  # `mse` over that of the "no change" forecast; under 1 is better than doing nothing
    "scaled_mse",  # 100 * `mse` / (highest - lowest outcome). It grows with the share price, so cannot compare stocks
    "mse",  # the mean squared error, in money squared
    "mae",  # the mean absolute error, in money
    "mae_share",  # `mae` over the mean outcome
)
_FIGURES = (*ERRORS, "no_change_mae")  # the last is the `mae` of the "no change" forecast
BINS = 12  # in a histogram
_FAR_OUTLIER_IQRS = 3  # Tukey's outer fence: this many interquartile ranges above the upper quartile


def adjusted(bars: Bars, column: str) -> Floats:
    """The open, high, low or close, adjusted for dividends as `adj_close` is."""
    prices: Floats = getattr(bars, column) / bars.close * bars.adj_close
    return prices


def price_errors(bars: Bars, column: str, returns: Floats, horizon: int) -> dict[str, Floats]:
    """Each of _FIGURES for every symbol, over all forecasts of a price column from 1 to `horizon` days ahead.

    `returns` are forecast log returns from the day's close, shaped (day, symbol, days ahead - 1). The "no change"
    forecast repeats the day's own price in that column or the day's close, whichever does better. Otherwise a model
    that gave the last close as the next open would seem to have skill.
    """
    prices = adjusted(bars, column)
    outcomes = np.full((*prices.shape, horizon), np.nan)  # shaped like `returns`, as are the arrays below
    for ahead in range(1, horizon + 1):
        outcomes[:-ahead, :, ahead - 1] = prices[ahead:]
    last_price, last_close = prices[..., None], bars.adj_close[..., None]
    misses = last_close * np.exp(returns[..., :horizon].astype(float)) - outcomes
    is_scored = np.isfinite(misses) & np.isfinite(last_price)

    def symbol_means(values: Floats) -> Floats:
        means: Floats = np.where(is_scored, values, 0).sum(axis=(0, 2)) / is_scored.sum(axis=(0, 2))
        return means

    with np.errstate(invalid="ignore", divide="ignore"):
        mse, mae = symbol_means(misses**2), symbol_means(np.abs(misses))
        close_misses, price_misses = last_close - outcomes, last_price - outcomes
        no_change_mse = np.minimum(symbol_means(close_misses**2), symbol_means(price_misses**2))
        no_change_mae = np.minimum(symbol_means(np.abs(close_misses)), symbol_means(np.abs(price_misses)))
        highest = np.where(is_scored, outcomes, -np.inf).max(axis=(0, 2))
        lowest = np.where(is_scored, outcomes, np.inf).min(axis=(0, 2))
        errors = {
            "relative_mse": mse / no_change_mse,
            "scaled_mse": 100 * mse / (highest - lowest),
            "mse": mse,
            "mae": mae,
            "mae_share": mae / symbol_means(outcomes),
            "no_change_mae": no_change_mae,
        }
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in errors.items()}


def capped(series: Mapping[str, Floats]) -> dict[str, Floats]:
    """The series with their far outliers lowered to a cap, so that these do not squeeze a histogram into one bar."""
    lower_quartile, upper_quartile = np.quantile(np.concatenate(list(series.values())), [0.25, 0.75])
    cap = upper_quartile + _FAR_OUTLIER_IQRS * (upper_quartile - lower_quartile)
    if cap == 0:  # most values are zero, and capping would hide all the others
        cap = np.inf
    return {name: np.minimum(values, cap) for name, values in series.items()}


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _number_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _median(values: Floats) -> float | None:
    return float(np.median(_finite(values))) if np.isfinite(values).any() else None


class Study:
    """An evaluation's errors in price, as tables.

    Stocks are counted, and models compared, by one of ERRORS on the close: the one named by `error`. `counts` says how
    many stocks are under each of `thresholds`.
    """

    def __init__(self, evaluation: Evaluation, error: str, thresholds: Sequence[float]) -> None:
        self.evaluation = evaluation
        self.error = error
        self.thresholds = sorted(set(thresholds))

    @cached_property
    def _price_errors(self) -> dict[tuple[str, int, str], dict[str, Floats]]:
        """`price_errors` by model, horizon and price column, wherever the model forecast a price."""
        bars, by_key = self.evaluation.bars, {}
        for model, forecasts in self.evaluation.forecasts.items():
            returns_by_column = {**forecasts.columns, "close": forecasts.expected_return}
            for horizon in self.evaluation.horizons[model]:
                if horizon >= len(bars.dates):  # no outcome is that far ahead, so it would repeat a shorter horizon
                    continue
                for column, returns in returns_by_column.items():
                    errors = price_errors(bars, column, returns, horizon)
                    if np.isfinite(errors["mse"]).any():
                        by_key[model, horizon, column] = errors
        return by_key

    @cached_property
    def by_horizon(self) -> dict[int, dict[str, Floats]]:
        """By horizon and then model, the chosen error of every stock that has one."""
        by_horizon: dict[int, dict[str, Floats]] = {}
        for (model, horizon, column), errors in self._price_errors.items():
            if column == "close" and len(values := _finite(errors[self.error])):
                by_horizon.setdefault(horizon, {})[model] = values
        return dict(sorted(by_horizon.items()))

    def errors(self) -> list[Row]:
        """For each model, horizon and price column, the median of each error over the stocks."""
        return [
            {"model": model, "horizon": horizon, "column": column, "stocks": len(_finite(errors["mse"]))}
            | {figure: _median(errors[figure]) for figure in _FIGURES}
            for (model, horizon, column), errors in self._price_errors.items()
        ]

    def stocks(self) -> list[Row]:
        """For each model, horizon and price column, every stock's errors."""
        return [
            {"model": model, "horizon": horizon, "column": column, "symbol": symbol}
            | {figure: _number_or_none(errors[figure][index]) for figure in _FIGURES}
            for (model, horizon, column), errors in self._price_errors.items()
            for index, symbol in enumerate(self.evaluation.bars.symbols)
            if np.isfinite(errors["mse"][index])
        ]

    def counts(self) -> list[Row]:
        """For each horizon and model: the best, median and worst stock's error, and the count under each threshold."""
        return [
            {"model": model, "horizon": horizon, "error": self.error, "stocks": len(values)}
            | {"best": float(values.min()), "median": _median(values), "worst": float(values.max())}
            | {f"under_{threshold:g}": int((values < threshold).sum()) for threshold in self.thresholds}
            for horizon, by_model in self.by_horizon.items()
            for model, values in by_model.items()
        ]

    def histogram(self) -> list[Row]:
        """The number of stocks in each bin of error. At one horizon, all the models have the same bins."""
        rows = []
        for horizon, by_model in self.by_horizon.items():
            edges = np.histogram_bin_edges(np.concatenate(list(capped(by_model).values())), BINS)
            worst = max(values.max() for values in by_model.values())
            edges[-1] = max(edges[-1], worst)  # the last bin is widened to hold the outliers
            for model, values in by_model.items():
                counts, _ = np.histogram(values, edges)
                for (low, high), count in zip(pairwise(edges.tolist()), counts, strict=True):
                    rows.append({"model": model, "horizon": horizon, "from": low, "to": high, "stocks": int(count)})
        return rows

    def paired(self) -> Iterator[tuple[Row, Floats, Floats]]:
        """For each pair of models and each horizon that both forecast: a label, and each model's error by symbol.

        A symbol's errors are NaN unless both are above zero, so that one can be divided by the other.
        """
        for first, second in self.evaluation.pairs:
            for horizon in self.evaluation.horizons[first]:
                keys = [(first, horizon, "close"), (second, horizon, "close")]
                if not all(key in self._price_errors for key in keys):
                    continue
                first_errors, second_errors = (self._price_errors[key][self.error] for key in keys)
                in_both = (first_errors > 0) & (second_errors > 0)
                if in_both.any():
                    label = {"first": first, "second": second, "horizon": horizon}
                    yield label, np.where(in_both, first_errors, np.nan), np.where(in_both, second_errors, np.nan)

    def differences(self) -> list[Row]:
        """Each pair's errors on each stock. A negative difference means that the second model did better."""
        rows = []
        symbols = self.evaluation.bars.symbols
        for label, first_errors, second_errors in self.paired():
            for symbol, first, second in zip(symbols, first_errors.tolist(), second_errors.tolist(), strict=True):
                if np.isfinite(first):
                    errors = {"symbol": symbol, "first_error": first, "second_error": second}
                    rows.append(label | errors | {"difference": second - first, "change": second / first - 1})
        return rows

    def comparisons(self) -> list[Row]:
        """For each pair: on how many stocks the second model did better, and the median change in the error."""
        return [
            label
            | {"stocks": len(_finite(first_errors)), "second_better": int((second_errors < first_errors).sum())}
            | {"median_change": _median(second_errors / first_errors - 1)}
            for label, first_errors, second_errors in self.paired()
        ]
