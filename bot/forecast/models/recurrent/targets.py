"""What a network is trained to output, and how its outputs become forecasts.

There is one class for each value of the `target` setting, with the same three methods:

    prepare        from the training days: the arrays to store, the scaled inputs, and the scaled targets
    scaled_inputs  the inputs of any days, scaled as in training
    decode         the network's (point, output) outputs, as `Forecasts`

Inputs are (bar, symbol, feature). Targets are (bar, symbol, column, horizon), where a column is the close, open, high
or low. The network sees the last two axes flattened into one, which is called the target axis.

The *usual* forecast is the one that outputs of zero stand for, so a network need only learn how a day differs from it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bot.core.arrays import Floats, Ints
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.inputs.features import features
from bot.forecast.inputs.forecast_points import ForecastPoints
from bot.forecast.inputs.risk import likely_move
from bot.forecast.inputs.series import PriceSeries
from bot.forecast.models.estimator import Fitted
from bot.forecast.models.probabilities import log_odds, sigmoid
from bot.forecast.models.recurrent.linear_path import regressor_values, select_regressors

MAX_Z_SCORE = 6  # inputs are clipped to this, and so are targets when their mean is taken
MAX_TARGET = 18  # in likely moves
MIN_PRICE_RATIO = 0.01  # a forecast price is at least this share of the close, so that it has a logarithm
MAX_SAMPLES = 100_000  # enough to measure a mean or a quantile of the training set
UNSETTLED_BARS = 20  # a symbol's first bars, on which its volatility is still a poor estimate
# Two shrinkage estimates. Each figure is the days of history at which a measurement and its prior count equally.
OWN_BASE_RATE_DAYS = 10_000  # a symbol's own base rate, against that of all symbols
# The measured quantiles and base rate, against a prior in which rises and falls are alike. This is for one day ahead:
# a horizon of 10 days needs 10 times as much history.
SYMMETRIC_PRIOR_DAYS = 50

OUTPUTS_PER_QUANTILE_TARGET = 3  # spread, tails and centre: see `adjusted_quantiles`
LOWER_QUARTILE, MEDIAN, UPPER_QUARTILE = 2, 3, 4  # places in LEVELS
# For each of LEVELS, how the `tails` output stretches its distance from the median: the outer ones out, quartiles in.
TAIL_SHAPE = np.array([[0.3], [0.15], [-0.15], [0], [-0.15], [0.15], [0.3]], np.float32)
CENTRE_SCALE = 0.2  # direction is nearly all noise, so the `centre` output is scaled down, and learns slowly


def adjusted_quantiles(usual: Any, spread: Any, tails: Any, centre: Any, exp: Callable[[Any], Any] = np.exp) -> Any:
    """The `usual` quantiles, changed by a network's three outputs. With outputs of zero they stay as they are.

    `spread` is the log of a factor on their width, `tails` fattens their tails, and `centre` shifts them all. Levels
    lie along the last axis but one. Takes NumPy's arrays or TensorFlow's, so that training and forecasting share it.
    """
    median = usual[..., MEDIAN, None, :]
    return median + (usual - median) * exp(spread + tails * TAIL_SHAPE) + CENTRE_SCALE * centre


def _thinned(values: Floats) -> Floats:
    """Evenly spaced bars of a (bar, symbol, ...) array, as (sample, ...) with about MAX_SAMPLES rows at most."""
    stride = 1 + values.shape[0] * values.shape[1] // MAX_SAMPLES
    return values[::stride].reshape(-1, *values.shape[2:])


@dataclass(frozen=True)
class _Target:
    inputs: Sequence[str]
    columns: Sequence[str]  # the prices to forecast; the close comes first
    horizon: int

    def _future_returns(self, series: PriceSeries) -> Floats:
        """(bar, symbol, column, horizon)"""
        return np.stack([series.future_returns(self.horizon, column) for column in self.columns], axis=2)

    def _by_column(self, values: Floats) -> Floats:
        """Unflattens the target axis: (point, target) to (point, column, horizon)."""
        return values.reshape(-1, len(self.columns), self.horizon)

    def _forecasts(self, fitted: Fitted, points: ForecastPoints, expected: Floats, **more: Floats) -> Forecasts:
        """`expected` holds log returns, as (point, column, horizon)."""
        close, *others = expected.swapaxes(0, 1)
        return points.to_forecasts(
            dict(zip(self.columns[1:], others, strict=True)),
            expected_return=close,
            base_rate=fitted["base_rate"][points.symbol_indices],
            **more,
        )


@dataclass(frozen=True)
class PriceTarget(_Target):
    """Price levels, with inputs and targets min-max scaled to run from 0 to 1 over each symbol's training days.

    It stores:
        anchor                   the last training day. Levels are relative to its close, so a later split is harmless
        input_low, input_span    (symbol, feature): the least value, and the distance to the greatest
        output_low, output_span  (symbol, column): the same for the targets
        usual                    (target,): the usual forecast, which outputs are added to, here all zeros
    """

    def prepare(self, series: PriceSeries) -> tuple[Fitted, Floats, Floats]:
        anchor = series.bars.dates[-1:]
        fitted: dict[str, Any] = {"anchor": anchor, "usual": np.zeros(len(self.columns) * self.horizon)}
        for side, names in (("input", self.inputs), ("output", self.columns)):
            levels = features(series, names, anchor)
            lowest, highest = np.fmin.reduce(levels), np.fmax.reduce(levels)
            fitted[f"{side}_low"] = np.nan_to_num(lowest)
            fitted[f"{side}_span"] = np.where(highest > lowest, highest - lowest, 1)
        future_levels = features(series, ["close"], anchor)[..., None] * np.exp(self._future_returns(series))
        targets = (future_levels - fitted["output_low"][..., None]) / fitted["output_span"][..., None]
        return fitted, self.scaled_inputs(fitted, series), targets

    def scaled_inputs(self, fitted: Fitted, series: PriceSeries) -> Floats:
        levels = features(series, self.inputs, fitted["anchor"])
        return np.nan_to_num((levels - fitted["input_low"]) / fitted["input_span"])

    def decode(
        self, fitted: Fitted, series: PriceSeries, points: ForecastPoints, inputs: Floats, outputs: Floats
    ) -> Forecasts:
        low, span = (fitted[name][points.symbol_indices, :, None] for name in ("output_low", "output_span"))
        future_levels = low + span * self._by_column(outputs)
        level_today = points.pick(series.close / series.value_on(fitted["anchor"], series.close))
        ratios = np.maximum(future_levels / level_today[:, None, None], MIN_PRICE_RATIO)
        return self._forecasts(fitted, points, np.log(ratios))


@dataclass(frozen=True)
class ReturnTarget(_Target):
    """Log returns divided by `likely_move`. The network learns corrections to the training set's quantiles.

    It stores:
        input_mean, input_spread  (feature,): the mean and standard deviation that standardise the inputs
        terms                     (regressor, 2): the regressors that `select_regressors` chose for the linear path
        slopes                    (regressor, target): their coefficients
        usual                     the usual forecast: (level, target) quantiles; with another loss, (target,) means
        usual_p_up                (symbol, horizon): the chance of a rise when the network's outputs are zero
        drift                     the mean daily log return
    """

    quantiles: bool  # whether the loss is the pinball loss
    shrink: float
    shortcut: bool

    def prepare(self, series: PriceSeries) -> tuple[Fitted, Floats, Floats]:
        inputs = features(series, self.inputs)
        sample = np.ma.masked_invalid(_thinned(inputs))
        scalers = {
            "input_mean": sample.mean(axis=0).filled(0),
            "input_spread": np.maximum(sample.std(axis=0).filled(1), 1e-6),
        }
        inputs = _standardise(scalers, inputs)
        targets = self._future_returns(series) / likely_move(series, self.horizon)[:, :, None]
        targets.clip(-MAX_TARGET, MAX_TARGET, out=targets)
        regressors, slopes = self._take_out_linear_path(series, inputs, targets)
        # (horizon,) from 0 to 1. Long returns overlap, so a history holds fewer independent ones, and counts for less.
        days = series.bar_counts.max()
        credibility = days / (days + SYMMETRIC_PRIOR_DAYS * np.arange(1, self.horizon + 1))
        fitted = scalers | {
            "terms": regressors,
            "slopes": slopes,
            "drift": series.drift(),
            "usual": self._usual_forecast(_thinned(targets[UNSETTLED_BARS:]), credibility),
            "usual_p_up": self._usual_p_up(series, credibility),
        }
        return fitted, inputs, targets

    def _take_out_linear_path(self, series: PriceSeries, inputs: Floats, targets: Floats) -> tuple[Ints, Floats]:
        """Fit the linear path, and subtract what it explains from `targets` in place. Returns regressors and slopes."""
        next_close = targets[:, :, 0, 0]
        regressors = select_regressors(series, inputs, next_close) if self.shortcut else np.empty((0, 2), int)
        if not len(regressors):
            return regressors, np.zeros((0, len(self.columns) * self.horizon))
        rows, symbols = np.nonzero(np.isfinite(targets).all(axis=(2, 3)))
        values = regressor_values(regressors, inputs, rows, symbols)
        slopes = np.linalg.lstsq(values, targets[rows, symbols].reshape(len(values), -1))[0]
        targets[rows, symbols] -= self._by_column(values @ slopes)
        return regressors, slopes

    def _usual_forecast(self, targets: Floats, credibility: Floats) -> Floats:
        """The quantiles, or else the means, of (sample, column, horizon) targets."""
        known = targets[np.isfinite(targets).all(axis=(1, 2))]
        if not self.quantiles:
            return np.ravel(known.clip(-MAX_Z_SCORE, MAX_Z_SCORE).mean(axis=0))
        measured = np.quantile(known, LEVELS, axis=0)
        # The prior is the same quantiles, made symmetric about zero and averaged over the horizons.
        symmetric = (measured - measured[::-1]).mean(axis=-1, keepdims=True) / 2
        return np.reshape(credibility * measured + (1 - credibility) * symmetric, (len(LEVELS), -1))

    def _usual_p_up(self, series: PriceSeries, credibility: Floats) -> Floats:
        """Each symbol's base rate, shrunk towards that of all symbols, which is itself shrunk towards one half."""
        base_rate = series.base_rate(self.horizon)
        pooled = 0.5 + credibility * (np.average(base_rate, axis=0, weights=series.bar_counts) - 0.5)
        own_weight = (series.bar_counts / (series.bar_counts + OWN_BASE_RATE_DAYS))[:, None]
        p_up: Floats = own_weight * base_rate + (1 - own_weight) * pooled
        return p_up

    def scaled_inputs(self, fitted: Fitted, series: PriceSeries) -> Floats:
        return _standardise(fitted, features(series, self.inputs))

    def decode(
        self, fitted: Fitted, series: PriceSeries, points: ForecastPoints, inputs: Floats, outputs: Floats
    ) -> Forecasts:
        usual = fitted["usual"]
        # (point, 1, horizon): turns the network's units back into log returns.
        move = likely_move(series, self.horizon, (points.bar_numbers, points.symbol_indices))[:, None]
        # The share of the network's view on direction that is kept. The further ahead, the more of it is noise.
        days_ahead = 1 + np.arange(usual.shape[-1]) % self.horizon
        kept = (1 - self.shrink) ** np.sqrt(days_ahead)
        linear = regressor_values(fitted["terms"], inputs, points.bar_numbers, points.symbol_indices) @ fitted["slopes"]
        if not self.quantiles:
            return self._forecasts(fitted, points, move * self._by_column(usual + linear + kept * outputs))

        spread, tails, centre = np.split(outputs[:, None], OUTPUTS_PER_QUANTILE_TARGET, axis=-1)  # (point, 1, target)
        centre = kept * centre + linear[:, None] / CENTRE_SCALE
        # Quantiles are given for the close alone, as (point, horizon, level). Sorting mends any that cross.
        quantiles = np.sort(adjusted_quantiles(usual, spread, tails, centre)[..., : self.horizon].swapaxes(1, 2))
        shift = CENTRE_SCALE * self._by_column(centre)
        p_up = _shifted_p_up(fitted["usual_p_up"][points.symbol_indices], quantiles, shift[:, 0])
        # The close is expected to earn the drift plus the shift. An open, high or low keeps its usual offset from it.
        medians = self._by_column(usual[MEDIAN])
        expected = fitted["drift"] * np.arange(1, self.horizon + 1) + move * (shift + medians - medians[:, :1])
        return self._forecasts(fitted, points, expected, p_up=p_up, quantiles=move[:, 0, :, None] * quantiles)


def _standardise(scalers: Fitted, inputs: Floats) -> Floats:
    """Turns `inputs` into clipped z-scores, in place, as they can be large. A missing one becomes 0, the mean."""
    inputs -= scalers["input_mean"].astype(np.float32)
    inputs /= scalers["input_spread"].astype(np.float32)
    inputs[np.isnan(inputs)] = 0
    return inputs.clip(-MAX_Z_SCORE, MAX_Z_SCORE, out=inputs)


def _shifted_p_up(p_up: Floats, quantiles: Floats, shift: Floats) -> Floats:
    """(point, horizon): the chance of a rise, once the distribution that has `quantiles` is moved by `shift`.

    The shift carries a probability of about density * shift past zero. That is added in log odds, to stay between 0
    and 1: near even odds, they move 4 times as fast as probability.
    """
    interquartile_range = np.maximum(quantiles[..., UPPER_QUARTILE] - quantiles[..., LOWER_QUARTILE], 0.1)
    density = 0.5 / interquartile_range  # half of all outcomes lie between the quartiles
    return sigmoid(log_odds(p_up) + 4 * density * shift)
