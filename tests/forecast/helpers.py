"""Small models, and bars with the things that real ones have."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bot.forecast.forecasts import ARRAYS
from bot.market.bars import FIELDS

PRICES = ("open", "high", "low", "close", "adj_close")
_CLASSIC = {"layers": [6], "window": 5, "epochs": 2, "batch": 32}
SMALL = {
    "lstm": {"layers": [4], "steps": 5, "batch": 8},
    "gru": {"layers": [4], "steps": 5, "batch": 8},
    "classic_stacked": _CLASSIC | {"layers": [6, 4]},
    **dict.fromkeys(("classic_multiday", "classic_multiday_1", "classic_multiday_5"), _CLASSIC),
}
ECHO = '''
import numpy as np
from bot import Forecaster, Prediction


class Echo(Forecaster):
    """Tomorrow repeats today, as far as it did in training."""

    horizon: int = 1
    strength: float = 1.0

    def fit(self, bars):
        returns = np.diff(np.log(bars.adj_close), axis=0)
        return {"slope": np.nanmean(returns[1:] * returns[:-1]) / np.nanvar(returns)}

    def predict(self, fitted, bars):
        today = np.log(bars.adj_close[-1] / bars.adj_close[-2])
        return Prediction(expected_return=self.strength * fitted["slope"] * today[:, None])
'''


def evening(models, names, bars, symbols, in_service):
    """Retrain, then serve, as the service's two steps do."""
    retrained = models.retrain(names, bars, symbols, in_service)
    served = models.serve(names, bars, symbols, retrained.in_service)
    return SimpleNamespace(**vars(retrained) | vars(served) | {"notes": retrained.notes + served.notes})


def write_forecaster(workspace, name, source):
    (workspace.root / "forecasters").mkdir(parents=True, exist_ok=True)
    (workspace.root / "forecasters" / f"{name}.py").write_text(source)


def scaled(bars, factor, fields=PRICES):
    return replace(bars, **{name: getattr(bars, name) * factor for name in fields})


def with_returns(bars, returns):
    """The same bars around other closes."""
    return scaled(bars, 100 * np.exp(returns.cumsum(axis=0)) / bars.close)


def without(bars, rows, column):
    hole = np.ones(bars.close.shape)
    hole[rows, column] = np.nan
    return scaled(bars, hole, FIELDS)


def figures(forecasts):
    """Every number of each day and symbol, on a last axis."""
    arrays = [*(getattr(forecasts, name) for name in ARRAYS), *forecasts.columns.values()]
    return np.concatenate([each.reshape(*each.shape[:2], -1) for each in arrays], axis=-1)


def answered(forecasts):
    return np.isfinite(forecasts.expected_return[:, :, 0]) | np.isfinite(forecasts.p_up[:, :, 0])
