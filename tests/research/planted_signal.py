"""Prices with a known signal, and a forecaster that is quick to fit, for evaluations and searches."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from tests.support import make_workspace, random_bars

ECHO = '''
import os
import time
from pathlib import Path

import numpy as np

from bot.forecast.models.forecaster import Forecaster, Prediction


class Echo(Forecaster):
    """Tomorrow's return is a share of today's."""

    share: float = 0.0
    drift: float = 0.0
    idle: int = 0  # has no effect
    fails_on: str = ""
    gate: str = ""  # with a share of 0.8, fitting waits for as long as this file exists

    def fit(self, bars):
        if self.fails_on in bars.symbols or self.share == 7:
            raise RuntimeError("no good")
        if self.share == 9:
            os._exit(1)
        while self.share == 0.8 and Path(self.gate).is_file():
            Path(self.gate).write_text("waiting")
            time.sleep(0.05)
        return {}

    def predict(self, fitted, bars):
        today = np.log(bars.adj_close[-1] / bars.adj_close[-2])[:, None]
        return Prediction(expected_return=(np.nan if self.share == 8 else self.share) * today + self.drift)
'''


def echoing_bars(shares, first="2022-01-03", last="2023-12-29", seed=0):
    """Each symbol's return repeats its share of the day before's. `shares` maps symbols to shares."""
    bars = random_bars(tuple(shares), first, last, seed)
    shocks = np.random.default_rng(seed).normal(0, 0.01, bars.close.shape)
    returns = np.column_stack(
        [lfilter([1], [1, -share], each) for share, each in zip(shares.values(), shocks.T, strict=True)]
    )
    return rescaled(bars, 100 * np.exp(returns.cumsum(axis=0)) / bars.close)


def rescaled(bars, factors):
    return replace(
        bars, **{name: getattr(bars, name) * factors for name in ("open", "high", "low", "close", "adj_close")}
    )


def echo_workspace(root, bars, settings=None, **config):
    models = {"echo": {"horizon": 1, "scope": "symbol"} | (settings or {})} | config.pop("models", {})
    workspace = make_workspace(root, bars, models=models, **config)
    (root / "forecasters").mkdir(exist_ok=True)
    (root / "forecasters" / "echo.py").write_text(ECHO)
    return workspace
