"""What a network is taught to say, and how its outputs become forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.inputs.features import features
from bot.forecast.inputs.risk import likely_move
from bot.forecast.inputs.series import Days, Series
from bot.forecast.models.estimator import Fitted
from bot.forecast.models.recurrent.linear_path import find_terms, term_values
from bot.forecast.models.recurrent.network import log_odds, sigmoid

MOST_DEVIATIONS = 6
LARGEST_TARGET = 18
MOST_SAMPLES = 100_000  # enough to measure a mean or a quantile of the training set
PRIOR_DAYS = 10_000  # how many of a symbol's own days count as much as the pool's share of rises
DOUBT_DAYS = 50  # for each day of a horizon: the history at which its own quantiles count for half
QUANTILE_PARTS = 3
TAILS = np.array([[0.3], [0.15], [-0.15], [0], [-0.15], [0.15], [0.3]], np.float32)
CENTRE_SCALE = 0.2  # the centre is nearly all noise, so it learns slowly


def reshaped_quantiles(usual: Any, spread: Any, tails: Any, centre: Any, exp: Callable[[Any], Any] = np.exp) -> Any:
    """The usual quantiles, widened and moved by a network's three outputs. Levels lie along the last axis but one.

    Takes NumPy's arrays or TensorFlow's, so that training and forecasting share it.
    """
    median = usual[..., len(LEVELS) // 2, None, :]
    return median + (usual - median) * exp(spread + tails * TAILS) + CENTRE_SCALE * centre


def _sample(values: Floats) -> Floats:
    """Evenly spaced rows of a (bar, symbol, ...) array."""
    rows = values[:: 1 + values.shape[0] * values.shape[1] // MOST_SAMPLES]
    return rows.reshape(-1, *values.shape[2:])


@dataclass(frozen=True)
class Target:
    inputs: Sequence[str]
    outputs: Sequence[str]  # the close comes first
    horizon: int

    def _ahead(self, series: Series) -> Floats:
        """Log returns as (bar, symbol, column, horizon - 1)."""
        return np.stack([series.ahead(self.horizon, column) for column in self.outputs], axis=2)

    def _forecasts(self, fitted: Fitted, days: Days, expected: Floats, **more: Floats) -> Forecasts:
        close, *others = expected.swapaxes(0, 1)
        columns = dict(zip(self.outputs[1:], others, strict=True))
        return days.forecasts(columns, expected_return=close, base_rate=fitted["base_rate"][days.symbols], **more)


@dataclass(frozen=True)
class Prices(Target):
    """Price levels, with inputs and targets scaled from 0 to 1 over each symbol's training days."""

    def prepare(self, series: Series) -> tuple[Fitted, Floats, Floats]:
        """The scalers, and the inputs and targets that they give."""
        anchor = series.bars.dates[-1:]
        fitted: dict[str, Any] = {"anchor": anchor, "usual": np.zeros(len(self.outputs) * self.horizon)}
        for name, names in (("input", self.inputs), ("output", self.outputs)):
            levels = features(series, names, anchor)
            lowest, highest = np.fmin.reduce(levels), np.fmax.reduce(levels)
            fitted[f"{name}_low"] = np.nan_to_num(lowest)
            fitted[f"{name}_span"] = np.where(highest > lowest, highest - lowest, 1)
        levels = features(series, ["close"], anchor)[..., None] * np.exp(self._ahead(series))
        targets = (levels - fitted["output_low"][..., None]) / fitted["output_span"][..., None]
        return fitted, self.scaled_inputs(fitted, series), targets

    def scaled_inputs(self, fitted: Fitted, series: Series) -> Floats:
        levels = features(series, self.inputs, fitted["anchor"])
        return np.nan_to_num((levels - fitted["input_low"]) / fitted["input_span"])

    def decode(self, fitted: Fitted, series: Series, days: Days, inputs: Floats, outputs: Floats) -> Forecasts:
        low, span = (fitted[name][days.symbols, :, None] for name in ("output_low", "output_span"))
        levels = low + span * outputs.reshape(-1, len(self.outputs), self.horizon)
        today = days.of(series.close / series.on(fitted["anchor"], series.close))
        return self._forecasts(fitted, days, np.log(np.maximum(levels / today[:, None, None], 0.01)))


@dataclass(frozen=True)
class Returns(Target):
    """Returns in units of the likely move. The network learns what to add to the training set's own figures."""

    quantiles: bool
    shrink: float
    shortcut: bool

    def prepare(self, series: Series) -> tuple[Fitted, Floats, Floats]:
        """The scalers, and the inputs and targets that they give."""
        inputs = features(series, self.inputs)
        sample = np.ma.masked_invalid(_sample(inputs))
        scalers = {
            "input_mean": sample.mean(axis=0).filled(0),
            "input_spread": np.maximum(sample.std(axis=0).filled(1), 1e-6),
        }
        inputs = self._standardised(scalers, inputs)
        targets = self._ahead(series) / likely_move(series, self.horizon)[:, :, None]
        targets.clip(-LARGEST_TARGET, LARGEST_TARGET, out=targets)
        terms = find_terms(series, inputs, targets[:, :, 0, 0]) if self.shortcut else np.empty((0, 2), int)
        slopes: Floats = np.zeros((0, len(self.outputs) * self.horizon))
        if len(terms):
            known = np.nonzero(np.isfinite(targets).all(axis=(2, 3)))
            values = term_values(terms, inputs, known[0], known[1])
            slopes = np.linalg.lstsq(values, targets[known].reshape(len(values), -1))[0]
            targets[known] -= (values @ slopes).reshape(-1, *targets.shape[2:])
        rate = series.base_rate(self.horizon)
        own = (series.counts / (series.counts + PRIOR_DAYS))[:, None]
        trust = series.counts.max() / (series.counts.max() + DOUBT_DAYS * np.arange(1, self.horizon + 1))
        pooled = 0.5 + trust * (np.average(rate, axis=0, weights=series.counts) - 0.5)
        fitted = scalers | {
            "terms": terms,
            "slopes": slopes,
            "drift": series.drift(),
            "usual": self._usual(_sample(targets[20:]), trust),
            "usual_p_up": own * rate + (1 - own) * pooled,
        }
        return fitted, inputs, targets

    def _usual(self, targets: Floats, trust: Floats) -> Floats:
        known = targets[np.isfinite(targets).all(axis=(1, 2))]
        if not self.quantiles:
            return np.ravel(known.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS).mean(axis=0))
        measured = np.quantile(known, LEVELS, axis=0)
        plain = (measured - measured[::-1]).mean(axis=-1, keepdims=True) / 2  # the same at every horizon, and even
        return np.reshape(trust * measured + (1 - trust) * plain, (len(LEVELS), -1))

    def scaled_inputs(self, fitted: Fitted, series: Series) -> Floats:
        return self._standardised(fitted, features(series, self.inputs))

    def _standardised(self, fitted: Fitted, inputs: Floats) -> Floats:
        inputs -= fitted["input_mean"].astype(np.float32)
        inputs /= fitted["input_spread"].astype(np.float32)
        inputs[np.isnan(inputs)] = 0
        return inputs.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=inputs)

    def decode(self, fitted: Fitted, series: Series, days: Days, inputs: Floats, outputs: Floats) -> Forecasts:
        shape = (-1, len(self.outputs), self.horizon)
        unit, usual = likely_move(series, self.horizon, (days.rows, days.symbols))[:, None], fitted["usual"]
        ahead = 1 + np.arange(usual.shape[-1]) % self.horizon
        trusted = (1 - self.shrink) ** np.sqrt(ahead)  # the further ahead, the more of what was learnt is noise
        direct = term_values(fitted["terms"], inputs, days.rows, days.symbols) @ fitted["slopes"]
        if not self.quantiles:
            return self._forecasts(fitted, days, unit * (usual + direct + trusted * outputs).reshape(shape))
        spread, tails, centre = np.split(outputs[:, None], QUANTILE_PARTS, axis=-1)
        centre = trusted * centre + direct[:, None] / CENTRE_SCALE
        quantiles = np.sort(reshaped_quantiles(usual, spread, tails, centre)[..., : self.horizon].swapaxes(1, 2))
        shift = CENTRE_SCALE * centre.reshape(shape)
        # Half of all outcomes lie between the quartiles, which gives the density that a shift moves past zero.
        density = 0.5 / np.maximum(quantiles[..., 4] - quantiles[..., 2], 0.1)
        p_up = sigmoid(log_odds(fitted["usual_p_up"][days.symbols]) + 4 * density * shift[:, 0])
        medians = usual[len(LEVELS) // 2].reshape(shape)
        expected = fitted["drift"] * np.arange(1, self.horizon + 1) + unit * (shift + medians - medians[:, :1])
        return self._forecasts(fitted, days, expected, p_up=p_up, quantiles=unit[:, 0, :, None] * quantiles)
