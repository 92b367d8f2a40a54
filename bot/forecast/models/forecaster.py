"""The base class of a user's own forecaster. Users' code runs in worker processes only."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bot.core.arrays import fill_forward
from bot.core.errors import BadInput
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import LOOKBACK
from bot.forecast.inputs.series import PriceSeries, has_bar
from bot.forecast.models.estimator import Estimator, Fitted
from bot.market.bars import FIELDS, Bars

BASE_RATE = "paperbot_base_rate"  # stored beside the user's arrays, under a name that theirs will not have
_SAVEZ_KEYWORDS = ("file", "allow_pickle")  # `np.savez` would take an array of either name for its own argument


@dataclass(frozen=True)
class Prediction:
    """One day's forecasts, each shaped (symbol, horizon). Leave out what is not forecast."""

    expected_return: ArrayLike | None = None  # log returns
    p_up: ArrayLike | None = None
    quantiles: ArrayLike | None = None  # of the log return, with a last axis for LEVELS


class Forecaster(Estimator):
    """Subclass this in `forecasters/NAME.py`. Annotated class attributes are its settings.

    Write `predict`, and `fit` if there is anything to learn. `learn` and `forecast` call those two and check what they
    return; they are not meant to be overridden.
    """

    def fit(self, bars: Bars) -> Mapping[str, ArrayLike]:
        """Learn from the training days. Returns finite numbers or arrays by name, which are stored."""
        return {}

    @abstractmethod
    def predict(self, fitted: Fitted, bars: Bars) -> Prediction:
        """Forecast from the last row of `bars`, which are the last 300 trading days."""

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        learnt = self.fit(_as_of_last_day(bars))
        if not isinstance(learnt, Mapping):
            raise BadInput(f"fit returned {type(learnt).__name__}. Return a dict of numbers or arrays by name.")
        fitted = {name: np.asarray(values) for name, values in learnt.items()}
        for name, values in fitted.items():
            if not isinstance(name, str) or name in _SAVEZ_KEYWORDS:
                raise BadInput(f"fit returned the key {name!r}, which cannot be stored. Use a name such as 'slope'.")
            if values.dtype.kind not in "biuf":
                raise BadInput(f"fit returned '{name}', which is not numbers. Return numbers or arrays of them.")
        return fitted | {BASE_RATE: PriceSeries(bars, related).base_rate(self.horizon)}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        result = Forecasts.empty(bars.dates[start:], bars.symbols)
        for row, present in enumerate(has_bar(bars)[start:]):
            recent = bars.rows(None, start + row + 1).rows(-LOOKBACK, None)
            prediction = self.predict(fitted, _as_of_last_day(recent))
            if not isinstance(prediction, Prediction):
                raise BadInput(f"predict returned {type(prediction).__name__}. Return a bot.Prediction.")
            for name, given in (vars(prediction) | {"base_rate": fitted[BASE_RATE]}).items():
                if given is not None:
                    table = getattr(result, name)[row, :, : self.horizon]
                    table[present] = _checked(name, given, table.shape)[present]
        return result


def _checked(name: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """One field of a `Prediction` as an array, with any quantiles that cross put in order."""
    values = np.asarray(given, dtype=np.float32)
    if values.shape != shape:
        raise BadInput(f"predict gave {name} the shape {values.shape}. It must be {shape}: symbols, then days ahead.")
    if np.isinf(values).any():
        raise BadInput(f"predict gave an infinite {name}. Use NaN where there is no forecast.")
    if name == "p_up" and ((values < 0) | (values > 1)).any():
        raise BadInput("predict gave a p_up outside 0 to 1. It is a probability.")
    return np.sort(values) if name == "quantiles" else values


def _as_of_last_day(bars: Bars) -> Bars:
    """The bars as they looked on their last day, when the adjusted close equalled the close.

    Stored adjusted prices are lowered by later dividends, which would give away the future. The result is a copy, so
    that the user's code cannot change our arrays.
    """
    scale = fill_forward(bars.close / np.where(has_bar(bars), bars.adj_close, np.nan))[-1]
    copies = {name: getattr(bars, name).copy() for name in FIELDS}
    return replace(bars, dates=bars.dates.copy(), **copies | {"adj_close": bars.adj_close * scale})
