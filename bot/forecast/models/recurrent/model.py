"""The recurrent forecaster: LSTM, GRU or simple RNN."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bot.core.arrays import Floats
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.features import Input, symbols_in
from bot.forecast.inputs.series import Days, Series
from bot.forecast.models.estimator import Estimator, Fitted
from bot.forecast.models.recurrent.network import Cell, Network
from bot.forecast.models.recurrent.samples import Samples
from bot.forecast.models.recurrent.targets import QUANTILE_PARTS, Prices, Returns
from bot.market.bars import Bars

WINDOWS_AT_ONCE = 256
LEAST_STEPS, DAYS_PER_STEP, MOST_STEPS = 20, 800, 500  # few days are soon learnt by heart
DEFAULT_INPUTS = (
    *("return", "move", "gap", "range", "relative_volume", "earnings", "trend_5", "trend_40"),
    *("volatility_5", "volatility_250", "range_3", "range_10", "range_40", "range_250"),
)


class Recurrent(Estimator):
    cell: Cell = "lstm"
    layers: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(default=(24,), min_length=1, max_length=8)
    dropout: float = 0
    inputs: tuple[Input, ...] = Field(default=DEFAULT_INPUTS, min_length=1, max_length=64)
    target: Literal["return", "price"] = "return"
    outputs: tuple[Literal["open", "high", "low", "close"], ...] = ("close",)
    window: int = Field(default=32, ge=1, le=500)
    stretch: int = Field(default=128, ge=1, le=1000)  # days in a row that one sample has a loss on
    batch: int = Field(default=64, ge=1, le=4096)
    epochs: int | None = Field(default=None, ge=1, le=10_000)
    steps: int | None = Field(default=None, ge=1, le=1_000_000)
    optimiser: Literal["adam", "rmsprop", "sgd", "adadelta"] = "adam"
    learning_rate: float = Field(default=0.01, gt=0, le=10)
    loss: Literal["quantile", "mse", "mae", "huber"] = "quantile"
    weight_decay: float = Field(default=2e-5, ge=0, le=1)
    smoothing: float = Field(default=0.98, ge=0, lt=1)
    shrink: float = Field(default=0.6, ge=0, le=1)
    shortcut: bool = True
    seed: int = Field(default=0, ge=0)

    @field_validator("dropout")
    @classmethod
    def _leave_some_units(cls, rate: float) -> float:
        if not 0 <= rate < 1:
            raise ValueError(f"it is the share of units dropped, from 0 to under 1, not {rate}. For none, write 0.")
        return rate

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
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
    def _target(self) -> Prices | Returns:
        outputs = tuple(dict.fromkeys(("close", *self.outputs)))
        if self.target == "price":
            return Prices(self.inputs, outputs, self.horizon)
        return Returns(self.inputs, outputs, self.horizon, self.loss == "quantile", self.shrink, self.shortcut)

    def _network(self, fitted: Fitted, inputs: Floats) -> Network:
        outputs = fitted["usual"].shape[-1] * (QUANTILE_PARTS if self.loss == "quantile" else 1)
        return Network(self.cell, inputs.shape[-1], self.layers, outputs)

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        return next(self.learn_in_stages(bars, related, ()))[1]

    def learn_in_stages(self, bars: Bars, related: Bars, stages: Sequence[int]) -> Iterator[tuple[int, Fitted]]:
        """A stage is a count of epochs if they are set, or else of steps."""
        from bot.forecast.models.recurrent.trainer import trainer

        series = Series(bars, related)
        scalers, inputs, targets = self._target.prepare(series)
        fitted = {**scalers, "base_rate": series.base_rate(self.horizon)}
        network = self._network(fitted, inputs)
        rng = np.random.default_rng(self.seed)
        samples = Samples(inputs, targets, series.counts - self.horizon, self.window, self.stretch)
        training = trainer(network, self.optimiser, self.loss)
        weights = network.initial_weights(rng, silent=self.target == "return")
        training.start(
            weights,
            fitted["usual"],
            learning_rate=self.learning_rate,
            decay=self.weight_decay,
            dropout=self.dropout,
            smoothing=self.smoothing,
        )
        size, done = samples.batch_for(self.batch), 0
        batches = samples.batches(size, self.layers if self.dropout else (), rng, exact=bool(self.epochs))
        usual_steps = min(LEAST_STEPS + int(series.counts.sum()) // DAYS_PER_STEP, MOST_STEPS)
        for stage in sorted(set(stages)) or [self.epochs or self.steps or usual_steps]:
            steps = stage * samples.steps_per_epoch(size) if self.epochs else stage
            training.train(islice(batches, steps - done))
            done = steps
            yield stage, {**fitted, "weights": training.weights}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = Series(bars, related)
        days = Days(series, start, self.warm_up)
        inputs = self._target.scaled_inputs(fitted, series)
        network, weights = self._network(fitted, inputs), fitted["weights"]
        if self.stretch > 1:
            states = network.states(weights, inputs, days.rows, days.symbols)
        else:
            states = np.empty((len(days.rows), self.layers[-1]))
            for first in range(0, len(states), WINDOWS_AT_ONCE):
                some = slice(first, first + WINDOWS_AT_ONCE)
                rows = days.rows[some] + np.arange(1 - self.window, 1)[:, None]
                each = np.arange(rows.shape[1])
                last = np.full_like(each, self.window - 1)
                states[some] = network.states(weights, inputs[rows, days.symbols[some]], last, each)
        return self._target.decode(fitted, series, days, inputs, network.read_out(weights, states))
