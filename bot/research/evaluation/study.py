"""Errors in price, stock by stock, and how they are spread over the market."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from bot.core.arrays import Floats
from bot.market.bars import Bars
from bot.research.evaluation.evaluate import Evaluation, Row

ERRORS = ("relative_mse", "scaled_mse", "mse", "mae", "mae_share")
_FIGURES = (*ERRORS, "no_change_mae")
BINS = 12


def adjusted(bars: Bars, column: str) -> Floats:
    prices: Floats = getattr(bars, column) / bars.close * bars.adj_close
    return prices


def price_errors(bars: Bars, column: str, returns: Floats, horizon: int) -> dict[str, Floats]:
    """Each symbol's errors over 1 to `horizon` days ahead, from log returns shaped (day, symbol, days ahead - 1).

    "No change" is the day's own price in that column or the day's close, whichever does better: a forecast of the
    open that repeats the close has no skill.
    """
    prices = adjusted(bars, column)
    later = np.full((*prices.shape, horizon), np.nan)
    for ahead in range(1, horizon + 1):
        later[:-ahead, :, ahead - 1] = prices[ahead:]
    close = bars.adj_close[..., None]
    missed = close * np.exp(returns[..., :horizon].astype(float)) - later
    known = np.isfinite(missed + prices[..., None])

    def mean(values: Floats) -> Floats:
        means: Floats = np.where(known, values, 0).sum(axis=(0, 2)) / known.sum(axis=(0, 2))
        return means

    with np.errstate(invalid="ignore", divide="ignore"):
        mse, mae, unchanged = mean(missed**2), mean(np.abs(missed)), (close - later, prices[..., None] - later)
        span = np.where(known, later, -np.inf).max(axis=(0, 2)) - np.where(known, later, np.inf).min(axis=(0, 2))
        errors = {
            "relative_mse": mse / np.minimum(*(mean(each**2) for each in unchanged)),
            "scaled_mse": 100 * mse / span,
            "mse": mse,
            "mae": mae,
            "mae_share": mae / mean(later),
            "no_change_mae": np.minimum(*(mean(np.abs(each)) for each in unchanged)),
        }
    return {name: np.where(np.isfinite(values), values, np.nan) for name, values in errors.items()}


def capped(series: Mapping[str, Floats]) -> dict[str, Floats]:
    """For a histogram: far outliers are moved into its last bar, so that they do not squeeze the rest into one."""
    lower, upper = np.quantile(np.concatenate(list(series.values())), [0.25, 0.75])
    return {name: np.minimum(values, upper + 3 * (upper - lower) or np.inf) for name, values in series.items()}


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _number(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _median(values: Floats) -> float | None:
    return float(np.median(_finite(values))) if np.isfinite(values).any() else None


class Study:
    """`error` is the one of ERRORS by which stocks are counted and models compared, on the close."""

    def __init__(self, evaluation: Evaluation, error: str, thresholds: Sequence[float]) -> None:
        self.evaluation = evaluation
        self.error = error
        self.thresholds = sorted(set(thresholds))

    @cached_property
    def _errors(self) -> dict[tuple[str, int, str], dict[str, Floats]]:
        found = {
            (name, horizon, column): price_errors(self.evaluation.bars, column, returns, horizon)
            for name, made in self.evaluation.forecasts.items()
            for horizon in self.evaluation.horizons[name]
            if horizon < len(self.evaluation.bars.dates)  # or else a shorter horizon's errors would stand in for it
            for column, returns in {**made.columns, "close": made.expected_return}.items()
        }
        return {key: errors for key, errors in found.items() if np.isfinite(errors["mse"]).any()}

    @cached_property
    def by_horizon(self) -> dict[int, dict[str, Floats]]:
        """Each model's error on every stock that has one."""
        found: dict[int, dict[str, Floats]] = {}
        for (name, horizon, column), errors in self._errors.items():
            if column == "close" and len(values := _finite(errors[self.error])):
                found.setdefault(horizon, {})[name] = values
        return dict(sorted(found.items()))

    def errors(self) -> list[Row]:
        """The median stock's."""
        return [
            {"model": name, "horizon": horizon, "column": column, "stocks": len(_finite(errors["mse"]))}
            | {figure: _median(errors[figure]) for figure in _FIGURES}
            for (name, horizon, column), errors in self._errors.items()
        ]

    def stocks(self) -> list[Row]:
        return [
            {"model": name, "horizon": horizon, "column": column, "symbol": symbol}
            | {figure: _number(errors[figure][index]) for figure in _FIGURES}
            for (name, horizon, column), errors in self._errors.items()
            for index, symbol in enumerate(self.evaluation.history.symbols)
            if np.isfinite(errors["mse"][index])
        ]

    def counts(self) -> list[Row]:
        return [
            {"model": name, "horizon": horizon, "error": self.error, "stocks": len(values)}
            | {"best": float(values.min()), "median": _median(values), "worst": float(values.max())}
            | {f"under_{threshold:g}": int((values < threshold).sum()) for threshold in self.thresholds}
            for horizon, series in self.by_horizon.items()
            for name, values in series.items()
        ]

    def histogram(self) -> list[Row]:
        rows = []
        for horizon, series in self.by_horizon.items():
            edges = np.histogram_bin_edges(np.concatenate(list(capped(series).values())), BINS)
            edges[-1] = max(edges[-1], *(values.max() for values in series.values()))
            rows += [
                {"model": name, "horizon": horizon, "from": low, "to": high, "stocks": int(count)}
                for name, values in series.items()
                for low, high, count in zip(
                    edges.tolist(), edges[1:].tolist(), np.histogram(values, edges)[0], strict=False
                )
            ]
        return rows

    def paired(self) -> Iterator[tuple[Row, Floats, Floats]]:
        """Each pair of models at each horizon that both forecast, with their errors by symbol."""
        for first, second in self.evaluation.pairs:
            for horizon in self.evaluation.horizons[first]:
                before, after = (self._errors.get((name, horizon, "close")) for name in (first, second))
                if before and after and (before[self.error] * after[self.error] > 0).any():
                    both = before[self.error] * after[self.error] > 0
                    label = {"first": first, "second": second, "horizon": horizon}
                    yield label, np.where(both, before[self.error], np.nan), np.where(both, after[self.error], np.nan)

    def differences(self) -> list[Row]:
        """A negative difference means that the second model did better."""
        return [
            label | {"symbol": symbol, "first_error": a, "second_error": b, "difference": b - a, "change": b / a - 1}
            for label, before, after in self.paired()
            for symbol, a, b in zip(self.evaluation.history.symbols, before.tolist(), after.tolist(), strict=True)
            if np.isfinite(a)
        ]

    def comparisons(self) -> list[Row]:
        return [
            label
            | {"stocks": len(_finite(before)), "second_better": int((after < before).sum())}
            | {"median_change": _median(after / before - 1)}
            for label, before, after in self.paired()
        ]
