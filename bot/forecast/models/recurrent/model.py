"""The recurrent forecaster: LSTM, GRU or simple RNN."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import InputName, symbols_in
from bot.forecast.inputs.forecast_points import ForecastPoints
from bot.forecast.inputs.series import PriceSeries
from bot.forecast.models.estimator import Estimator, Fitted
from bot.forecast.models.recurrent.network import Cell, Network
from bot.forecast.models.recurrent.samples import TrainingSamples
from bot.forecast.models.recurrent.targets import OUTPUTS_PER_QUANTILE_TARGET, PriceTarget, ReturnTarget
from bot.market.bars import Bars

WINDOWS_AT_ONCE = 256  # bounds the memory of a forecast
# By default, training is longer on more bars: a network soon overfits a small set.
BASE_STEPS, BARS_PER_STEP, MAX_DEFAULT_STEPS = 20, 800, 500
DEFAULT_INPUTS = (
    *("return", "move", "gap", "range", "relative_volume", "earnings", "trend_5", "trend_40"),
    *("volatility_5", "volatility_250", "range_3", "range_10", "range_40", "range_250"),
)


class Recurrent(Estimator):
    """A recurrent network that reads the inputs day by day. docs/models.md describes each setting.

    A fit holds the flat `weights`, the (symbol, horizon) `base_rate`, and what the target's class stores.
    """

    cell: Cell = "lstm"
    layers: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(default=(24,), min_length=1, max_length=8)
    dropout: float = 0
    inputs: tuple[InputName, ...] = Field(default=DEFAULT_INPUTS, min_length=1, max_length=64)
    target: Literal["return", "price"] = "return"
    outputs: tuple[Literal["open", "high", "low", "close"], ...] = ("close",)
    window: int = Field(default=32, ge=1, le=500)  # days read up to the first one that is scored
    stretch: int = Field(default=128, ge=1, le=1000)  # consecutive days that are scored in one training sample
    batch: int = Field(default=64, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1, le=10_000)
    steps: int | None = Field(default=None, ge=1, le=1_000_000)
    optimiser: Literal["adam", "rmsprop", "sgd", "adadelta"] = "adam"
    learning_rate: float = Field(default=0.01, gt=0, le=10)
    loss: Literal["quantile", "mse", "mae", "huber"] = "quantile"
    weight_decay: float = Field(default=2e-5, ge=0, le=1)
    smoothing: float = Field(default=0.98, ge=0, lt=1)  # of the moving average of the weights over training steps
    shrink: float = Field(default=0.6, ge=0, le=1)  # the share of the learnt 1-day direction that is dropped
    shortcut: bool = True  # whether to look for a linear path: see `linear_path`
    seed: int = Field(default=0, ge=0)

    @field_validator("dropout")
    @classmethod
    def _check_dropout(cls, rate: float) -> float:
        if not 0 <= rate < 1:
            raise ValueError(f"it is the share of units dropped, from 0 to under 1, not {rate}. For none, write 0.")
        return rate

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.epochs and self.steps:
            raise ValueError("epochs and steps both say how long to train. Keep one.")
        if self.target == "price" and self.loss == "quantile":
            raise ValueError('target = "price" gives no quantiles. Set loss to "mse", "mae" or "huber".')
        return self

    @property
    def extra_symbols(self) -> tuple[str, ...]:
        return symbols_in(self.inputs)

    @property
    def warm_up(self) -> int:
        return self.window - 1

    @property
    def _target(self) -> PriceTarget | ReturnTarget:
        columns = tuple(dict.fromkeys(("close", *self.outputs)))
        if self.target == "price":
            return PriceTarget(self.inputs, columns, self.horizon)
        return ReturnTarget(self.inputs, columns, self.horizon, self.loss == "quantile", self.shrink, self.shortcut)

    def _network(self, fitted: Fitted, inputs: Floats) -> Network:
        targets = fitted["usual"].shape[-1]
        outputs_per_target = OUTPUTS_PER_QUANTILE_TARGET if self.loss == "quantile" else 1
        return Network(self.cell, inputs.shape[-1], self.layers, targets * outputs_per_target)

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        _, fitted = next(self.learn_at_lengths(bars, related, ()))
        return fitted

    def learn_at_lengths(self, bars: Bars, related: Bars, lengths: Sequence[int]) -> Iterator[tuple[int, Fitted]]:
        """A length counts epochs if `epochs` is set, or else steps. With no `lengths`, the settings give one."""
        from bot.forecast.models.recurrent.trainer import shared_trainer

        series = PriceSeries(bars, related)
        prepared, inputs, targets = self._target.prepare(series)
        fitted = {**prepared, "base_rate": series.base_rate(self.horizon)}
        network = self._network(fitted, inputs)
        rng = np.random.default_rng(self.seed)
        samples = TrainingSamples(inputs, targets, series.bar_counts - self.horizon, self.window, self.stretch)
        trainer = shared_trainer(network, self.optimiser, self.loss)
        trainer.start(
            network.initial_weights(rng, zero_outputs=self.target == "return"),
            fitted["usual"],
            learning_rate=self.learning_rate,
            decay=self.weight_decay,
            dropout=self.dropout,
            smoothing=self.smoothing,
        )
        batch_size = samples.batch_size(self.batch)
        batches = samples.batches(batch_size, self.layers if self.dropout else (), rng, exact_epochs=bool(self.epochs))
        default_steps = min(BASE_STEPS + int(series.bar_counts.sum()) // BARS_PER_STEP, MAX_DEFAULT_STEPS)
        steps_done = 0
        for length in sorted(set(lengths)) or [self.epochs or self.steps or default_steps]:
            steps = length * samples.steps_per_epoch(batch_size) if self.epochs else length
            trainer.train(islice(batches, steps - steps_done))
            steps_done = steps
            yield length, {**fitted, "weights": trainer.weights}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = PriceSeries(bars, related)
        points = ForecastPoints(series, start, self.warm_up)
        inputs = self._target.scaled_inputs(fitted, series)
        network, weights = self._network(fitted, inputs), fitted["weights"]
        if self.stretch > 1:  # it was trained on long sequences, so one pass over each symbol serves all its days
            states = network.states(weights, inputs, points.bar_numbers, points.symbol_indices)
        else:
            states = self._window_states(network, weights, inputs, points)
        return self._target.decode(fitted, series, points, inputs, network.dense_outputs(weights, states))

    def _window_states(self, network: Network, weights: Floats, inputs: Floats, points: ForecastPoints) -> Floats:
        """(point, unit): the state after a fresh pass over the `window` bars up to each point, as in training."""
        states = np.empty((len(points.bar_numbers), self.layers[-1]))
        offsets = np.arange(1 - self.window, 1)[:, None]
        for first in range(0, len(states), WINDOWS_AT_ONCE):
            chunk = slice(first, first + WINDOWS_AT_ONCE)
            windows = inputs[
                points.bar_numbers[chunk] + offsets, points.symbol_indices[chunk]
            ]  # (step, point, feature)
            sequences = np.arange(windows.shape[1])
            last_steps = np.full_like(sequences, self.window - 1)
            states[chunk] = network.states(weights, windows, last_steps, sequences)
        return states
