"""The Gaussian Naive Bayes forecaster of direction."""

from typing import Literal

import numpy as np
from pydantic import Field

from bot.core.arrays import Flags, Floats, Ints
from bot.core.errors import BadInput
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import InputName, features, symbols_in
from bot.forecast.inputs.forecast_points import ForecastPoints
from bot.forecast.inputs.series import PriceSeries
from bot.forecast.models.estimator import Estimator, Fitted
from bot.forecast.models.probabilities import log_odds, sigmoid
from bot.market.bars import Bars

MAX_SAMPLES = 150_000  # a larger training set is thinned evenly
CALIBRATION_FOLDS = 3
MIN_SLOPE = 0.04  # in log odds: keeps P(up) spread by about one percentage point either side of the base rate
MAX_Z_SCORE = 3
MAX_MOVE = 20  # in daily volatilities; bounds what one wild return adds to the mean size of a move


class NaiveBayes(Estimator):
    """For each horizon, a classifier of rise against fall, on the last `window` days of each input.

    Naive Bayes is overconfident. With `calibrate`, its log likelihood ratio is turned into a z-score and multiplied
    by a slope measured on held-out days, much as in Platt scaling.

    A fit holds:
        means, variances  (horizon, class, feature): the Gaussians; class 0 is a fall and class 1 a rise
        usual             (feature,): each feature's mean in training, which stands in for a missing input
        drift             the mean daily log return
        base_rate         (symbol, horizon)
    and with `calibrate`, each as (horizon,):
        centre, spread    the mean and standard deviation of the log likelihood ratio in training
        lean              the calibration slope: the log odds of a rise that one unit of z-score is worth
        move              the mean size of a return, in daily volatilities
    """

    inputs: tuple[InputName, ...] = Field(default=("return", "return_5", "return_21"), min_length=1, max_length=64)
    window: int = Field(default=1, ge=1, le=250)  # days of each input
    priors: Literal["equal", "fitted"] = "fitted"  # start from even odds, or from the symbol's base rate
    calibrate: bool = True

    @property
    def extra_symbols(self) -> tuple[str, ...]:
        return symbols_in(self.inputs)

    @property
    def warm_up(self) -> int:
        return self.window

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        series = PriceSeries(bars, related)
        points = ForecastPoints(series, 0, self.warm_up)
        stride = 1 + len(points.bar_numbers) // MAX_SAMPLES
        bar_numbers, symbol_indices = points.bar_numbers[::stride], points.symbol_indices[::stride]
        windows = np.ma.masked_invalid(self._windows(series, bar_numbers, symbol_indices))
        feature_means = windows.mean(axis=0).filled(0)
        samples = np.where(np.ma.getmaskarray(windows), feature_means, windows.data)
        volatility = series.volatility[bar_numbers, symbol_indices, None]
        returns = series.future_returns(self.horizon)[bar_numbers, symbol_indices] / volatility
        by_horizon = [self._learn_horizon(samples, each) for each in returns.T]
        stacked = {name: np.array([fit[name] for fit in by_horizon]) for name in by_horizon[0]}
        return stacked | {"usual": feature_means, "drift": series.drift(), "base_rate": series.base_rate(self.horizon)}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = PriceSeries(bars, related)
        points = ForecastPoints(series, start, self.warm_up)
        samples = self._windows(series, points.bar_numbers, points.symbol_indices)
        samples = np.where(np.isfinite(samples), samples, fitted["usual"])
        by_horizon = zip(fitted["means"], fitted["variances"], strict=True)
        log_ratios = np.stack([_log_likelihood_ratio(*gaussians, samples) for gaussians in by_horizon], axis=-1)
        base_rate = fitted["base_rate"][points.symbol_indices]
        prior = log_odds(base_rate) if self.priors == "fitted" else np.zeros(1)
        if not self.calibrate:
            return points.to_forecasts(p_up=sigmoid(prior + log_ratios), base_rate=base_rate)
        z_scores = ((log_ratios - fitted["centre"]) / fitted["spread"]).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        calibrated = fitted["lean"] * z_scores  # "lean" is the calibration slope, so these are log odds
        # The expected return is the drift, plus a move of the usual size times P(rise) - P(fall) from even odds.
        usual_move = points.pick(series.volatility)[:, None] * fitted["move"]
        expected = fitted["drift"] * np.arange(1, self.horizon + 1) + (2 * sigmoid(calibrated) - 1) * usual_move
        return points.to_forecasts(p_up=sigmoid(prior + calibrated), base_rate=base_rate, expected_return=expected)

    def _windows(self, series: PriceSeries, bar_numbers: Ints, symbol_indices: Ints) -> Floats:
        """(point, feature): the inputs of the `window` bars up to each point, newest first, side by side."""
        values = features(series, self.inputs)[bar_numbers[:, None] - np.arange(self.window), symbol_indices[:, None]]
        return np.array(values.reshape(len(bar_numbers), self.window * values.shape[-1]), float)

    def _learn_horizon(self, samples: Floats, returns: Floats) -> Fitted:
        """`samples` are (point, feature), and `returns` are (point,) in daily volatilities."""
        moved = np.abs(returns) > 0  # leaves out unchanged days, and those with no outcome yet
        if moved.sum() < 2 * CALIBRATION_FOLDS:
            raise BadInput("its price hardly ever moves")
        samples, returns = samples[moved], returns[moved]
        rose = returns > 0
        means, variances = _fit_gaussians(samples, rose)
        fit = {"means": means, "variances": variances}
        if self.calibrate:
            log_ratios = _log_likelihood_ratio(means, variances, samples)
            fit["centre"] = np.array(log_ratios.mean())
            fit["spread"] = np.array(max(log_ratios.std(), 1e-9))
            fit["lean"] = np.array(_calibration_slope(samples, rose))
            fit["move"] = np.array(np.abs(returns).clip(0, MAX_MOVE).mean())
        return fit


def _fit_gaussians(samples: Floats, rose: Flags) -> tuple[Floats, Floats]:
    """The means and the variances, each as (class, feature)."""
    from sklearn.naive_bayes import GaussianNB

    if min(rose.sum(), (~rose).sum()) < 2:  # nothing to tell apart: two equal classes leave the prior as it is
        return np.zeros((2, samples.shape[1])), np.ones((2, samples.shape[1]))
    classifier = GaussianNB().fit(samples, rose)
    return classifier.theta_, np.maximum(classifier.var_, 1e-18)


def _log_likelihood_ratio(means: Floats, variances: Floats, samples: Floats) -> Floats:
    """(point,): the log of how much likelier each sample is before a rise than before a fall."""
    fall, rise = (
        -0.5 * ((samples - mean) ** 2 / variance + np.log(variance)).sum(axis=1)
        for mean, variance in zip(means, variances, strict=True)
    )
    log_ratios: Floats = rise - fall
    return log_ratios


def _calibration_slope(samples: Floats, rose: Flags) -> float:
    """The log odds of a rise that one unit of z-score is worth, by cross-validation on blocks of consecutive days."""
    held_out = np.zeros(len(samples))
    for fold in np.array_split(np.arange(len(samples)), CALIBRATION_FOLDS):
        means, variances = _fit_gaussians(np.delete(samples, fold, axis=0), np.delete(rose, fold))
        held_out[fold] = _log_likelihood_ratio(means, variances, samples[fold])
    z_scores = ((held_out - held_out.mean()) / max(held_out.std(), 1e-9)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    # Near even odds, log odds move 4 times as fast as probability, so this approximates a logistic regression's slope.
    slope = 4 * np.mean(z_scores * (rose - rose.mean()))
    allowance_for_luck = 4 / np.sqrt(len(rose))  # about two standard errors of that slope
    return float(max(slope - allowance_for_luck, MIN_SLOPE))
