"""The base of a user's own forecaster, and its loader. Users' code runs in worker processes only."""

import sys
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from bot.core.arrays import fill_forward
from bot.core.errors import BadInput
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import LOOKBACK
from bot.forecast.inputs.series import Series, has_bar
from bot.forecast.models.estimator import Estimator, Fitted
from bot.market.bars import FIELDS, Bars

BASE_RATE = "paperbot_base_rate"
_SAVEZ_KEYWORDS = ("file", "allow_pickle")


@dataclass(frozen=True)
class Prediction:
    """A row per symbol and a column per day ahead, up to the forecaster's `horizon`. Leave out what is not forecast."""

    expected_return: ArrayLike | None = None  # log returns
    p_up: ArrayLike | None = None
    quantiles: ArrayLike | None = None  # of the log return, with a last axis for LEVELS


class Forecaster(Estimator):
    """Subclass this in `forecasters/NAME.py`. Annotated class attributes are its settings."""

    def fit(self, bars: Bars) -> Mapping[str, ArrayLike]:
        """Learn from the training days. Returns finite numbers or arrays by name, which are stored."""
        return {}

    @abstractmethod
    def predict(self, fitted: Fitted, bars: Bars) -> Prediction:
        """Forecast from the last row of `bars`, which are the last 300 trading days."""

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        learnt = self.fit(_as_known(bars))
        if not isinstance(learnt, Mapping):
            raise BadInput(f"fit returned {type(learnt).__name__}. Return a dict of numbers or arrays by name.")
        fitted = {name: np.asarray(values) for name, values in learnt.items()}
        for name, values in fitted.items():
            if not isinstance(name, str) or name in _SAVEZ_KEYWORDS:
                raise BadInput(f"fit returned the key {name!r}, which cannot be stored. Use a name such as 'slope'.")
            if values.dtype.kind not in "biuf":
                raise BadInput(f"fit returned '{name}', which is not numbers. Return numbers or arrays of them.")
        return fitted | {BASE_RATE: Series(bars, related).base_rate(self.horizon)}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        result = Forecasts.empty(bars.dates[start:], bars.symbols)
        for row, present in enumerate(has_bar(bars)[start:]):
            prediction = self.predict(fitted, _as_known(bars.rows(None, start + row + 1).rows(-LOOKBACK, None)))
            if not isinstance(prediction, Prediction):
                raise BadInput(f"predict returned {type(prediction).__name__}. Return a bot.Prediction.")
            for name, given in (vars(prediction) | {"base_rate": fitted[BASE_RATE]}).items():
                if given is not None:
                    table = getattr(result, name)[row, :, : self.horizon]
                    table[present] = _checked(name, given, table.shape)[present]
        return result


def _checked(name: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(given, dtype=np.float32)
    if values.shape != shape:
        raise BadInput(f"predict gave {name} the shape {values.shape}. It must be {shape}: symbols, then days ahead.")
    if np.isinf(values).any():
        raise BadInput(f"predict gave an infinite {name}. Use NaN where there is no forecast.")
    if name == "p_up" and ((values < 0) | (values > 1)).any():
        raise BadInput("predict gave a p_up outside 0 to 1. It is a probability.")
    return np.sort(values) if name == "quantiles" else values


def _as_known(bars: Bars) -> Bars:
    """A copy whose adjusted prices equal the close on the last day, so that later dividends do not show."""
    scale = fill_forward(bars.close / np.where(has_bar(bars), bars.adj_close, np.nan))[-1]
    copies = {name: getattr(bars, name).copy() for name in FIELDS}
    return replace(bars, dates=bars.dates.copy(), **copies | {"adj_close": bars.adj_close * scale})


def load_forecaster(name: str, source: str) -> type[Forecaster]:
    module = sys.modules[f"forecasters.{name}"] = ModuleType(f"forecasters.{name}")
    exec(compile(source, f"forecasters/{name}.py", "exec"), vars(module))
    found = [
        each
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Forecaster) and each.__module__ == module.__name__
    ]
    if len(found) != 1:
        raise BadInput(f"forecasters/{name}.py defines {len(found)} subclasses of bot.Forecaster. It needs one.")
    return found[0]
