"""The Gaussian Naive Bayes forecaster of direction."""

from typing import Literal

import numpy as np
from pydantic import Field

from bot.core.arrays import Flags, Floats, Ints
from bot.core.errors import BadInput
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import Input, features, symbols_in
from bot.forecast.inputs.series import Days, Series
from bot.forecast.models.estimator import Estimator, Fitted
from bot.forecast.models.recurrent.network import log_odds, sigmoid
from bot.market.bars import Bars

MOST_SAMPLES = 150_000
FOLDS = 3
LEAST_LEAN = 0.04  # spread of the calibrated log odds: one point of probability either side of the base rate
MOST_DEVIATIONS = 3


class NaiveBayes(Estimator):
    inputs: tuple[Input, ...] = Field(default=("return", "return_5", "return_21"), min_length=1, max_length=64)
    window: int = Field(default=1, ge=1, le=250)  # days of each input
    priors: Literal["equal", "fitted"] = "fitted"
    calibrate: bool = True

    @property
    def extra_symbols(self) -> tuple[str, ...]:
        return symbols_in(self.inputs)

    @property
    def warm_up(self) -> int:
        return self.window

    def _windows(self, series: Series, rows: Ints, symbols: Ints) -> Floats:
        values = features(series, self.inputs)[rows[:, None] - np.arange(self.window), symbols[:, None]]
        return np.array(values.reshape(len(rows), self.window * values.shape[-1]), float)

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        series = Series(bars, related)
        days = Days(series, 0, self.warm_up)
        some = slice(None, None, 1 + len(days.rows) // MOST_SAMPLES)
        rows, symbols = days.rows[some], days.symbols[some]
        inputs = np.ma.masked_invalid(self._windows(series, rows, symbols))
        usual = inputs.mean(axis=0).filled(0)
        samples = np.where(np.ma.getmaskarray(inputs), usual, inputs.data)
        ahead = series.ahead(self.horizon)[rows, symbols]
        scaled = ahead / series.volatility[rows, symbols, None]
        fits = [self._learn_horizon(samples, returns) for returns in scaled.T]
        stacked = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
        return stacked | {"usual": usual, "drift": series.drift(), "base_rate": series.base_rate(self.horizon)}

    def _learn_horizon(self, samples: Floats, returns: Floats) -> Fitted:
        moved = np.abs(returns) > 0  # leaves out unchanged days, and those with no outcome yet
        if moved.sum() < 2 * FOLDS:
            raise BadInput("its price hardly ever moves")
        samples, returns = samples[moved], returns[moved]
        rose = returns > 0
        fit = dict(_gaussians(samples, rose))
        if self.calibrate:
            fit |= _calibration(samples, rose, _evidence(fit, samples))
            fit["move"] = np.array(np.abs(returns).clip(0, 20).mean())
        return fit

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = Series(bars, related)
        days = Days(series, start, self.warm_up)
        samples = self._windows(series, days.rows, days.symbols)
        samples = np.where(np.isfinite(samples), samples, fitted["usual"])
        gaussians = zip(fitted["means"], fitted["variances"], strict=True)
        odds = np.stack([_evidence({"means": mean, "variances": var}, samples) for mean, var in gaussians], axis=-1)
        base_rate = fitted["base_rate"][days.symbols]
        prior = log_odds(base_rate) if self.priors == "fitted" else np.zeros(1)
        if not self.calibrate:
            return days.forecasts(p_up=sigmoid(prior + odds), base_rate=base_rate)
        lean = fitted["lean"] * ((odds - fitted["centre"]) / fitted["spread"]).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        move = days.of(series.volatility)[:, None] * fitted["move"]
        expected = fitted["drift"] * np.arange(1, self.horizon + 1) + (2 * sigmoid(lean) - 1) * move
        return days.forecasts(p_up=sigmoid(prior + lean), base_rate=base_rate, expected_return=expected)


def _gaussians(samples: Floats, rose: Flags) -> Fitted:
    from sklearn.naive_bayes import GaussianNB

    if min(rose.sum(), (~rose).sum()) < 2:  # nothing to tell apart: two equal classes leave the prior as it is
        return {"means": np.zeros((2, samples.shape[1])), "variances": np.ones((2, samples.shape[1]))}
    classifier = GaussianNB().fit(samples, rose)
    return {"means": classifier.theta_, "variances": np.maximum(classifier.var_, 1e-18)}


def _evidence(fit: Fitted, samples: Floats) -> Floats:
    """The log of how much likelier each sample is before a rise than before a fall."""
    fall, rise = (
        -0.5 * ((samples - mean) ** 2 / variance + np.log(variance)).sum(axis=1)
        for mean, variance in zip(fit["means"], fit["variances"], strict=True)
    )
    odds: Floats = rise - fall
    return odds


def _calibration(samples: Floats, rose: Flags, odds: Floats) -> Fitted:
    """Naive Bayes is overconfident. Measure what its odds are worth on periods that it was not fitted to."""
    centre, spread = odds.mean(), max(odds.std(), 1e-9)
    unseen = np.zeros(len(samples))
    for fold in np.array_split(np.arange(len(samples)), FOLDS):
        others = np.delete(samples, fold, axis=0), np.delete(rose, fold)
        unseen[fold] = _evidence(_gaussians(*others), samples[fold])
    scores = ((unseen - unseen.mean()) / max(unseen.std(), 1e-9)).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    # The logistic slope near even odds, less one standard error.
    lean = 4 * np.mean(scores * (rose - rose.mean())) - 4 / np.sqrt(len(rose))
    return {"centre": np.array(centre), "spread": np.array(spread), "lean": np.array(max(lean, LEAST_LEAN))}
