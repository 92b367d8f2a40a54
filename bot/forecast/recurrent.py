"""The recurrent forecaster: LSTM, GRU or simple RNN."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bot.core.arrays import Floats, Ints
from bot.forecast.estimator import Estimator, Fitted
from bot.forecast.features import Input, symbols_in
from bot.forecast.forecasts import Forecasts
from bot.forecast.network import Cell, Network
from bot.forecast.series import Days, Series
from bot.forecast.targets import Prices, Returns
from bot.market.bars import Bars

WINDOWS_AT_ONCE = 256
DEFAULT_INPUTS = (
    *("return", "move", "gap", "range", "relative_volume", "volatility_5", "volatility_250"),
    *("quarter_ago", "year_ago"),
)


class Recurrent(Estimator):
    cell: Cell = "lstm"
    layers: tuple[Annotated[int, Field(ge=1, le=1024)], ...] = Field(default=(16,), min_length=1, max_length=8)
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
    learning_rate: float = Field(default=0.003, gt=0, le=10)
    loss: Literal["quantile", "mse", "mae", "huber"] = "quantile"
    shrink: float = Field(default=0.7, ge=0, le=1)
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
        return Returns(self.inputs, outputs, self.horizon, self.loss == "quantile", self.shrink)

    def _network(self, fitted: Fitted, inputs: Floats) -> Network:
        return Network(self.cell, inputs.shape[-1], self.layers, fitted["offset"].size)

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        return next(self.learn_in_stages(bars, related, ()))[1]

    def learn_in_stages(self, bars: Bars, related: Bars, stages: Sequence[int]) -> Iterator[tuple[int, Fitted]]:
        from bot.forecast.training import trainer

        series = Series(bars, related)
        scalers, inputs, targets = self._target.prepare(series)
        fitted = {**scalers, "base_rate": series.base_rate(self.horizon)}
        network = self._network(fitted, inputs)
        rng = np.random.default_rng(self.seed)
        samples = Samples(inputs, targets, series.counts - self.horizon, self.window, self.stretch)
        training = trainer(network, self.optimiser, self.loss)
        training.start(network.initial_weights(rng, silent=self.target == "return"), self.learning_rate)
        offset = fitted["offset"].astype(np.float32).ravel()
        batches, done = samples.batches(self.batch, rng), 0
        for stage in sorted(set(stages)) or [self.epochs or self.steps or samples.usual_steps]:
            steps = stage * samples.steps_per_epoch(self.batch) if self.epochs else stage
            for batch in islice(batches, steps - done):
                shapes = [(*batch[0].shape[:2], units) for units in self.layers] if self.dropout else []
                kept = [((rng.random(each) >= self.dropout) / (1 - self.dropout)).astype("f") for each in shapes]
                training.step(*batch, kept, offset)
            done = steps
            yield stage, {**fitted, "weights": training.weights}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = Series(bars, related)
        days = Days(series, start, self.warm_up)
        inputs = self._target.scaled_inputs(fitted, series)
        network, weights = self._network(fitted, inputs), fitted["weights"]
        if self.stretch > 1:
            states = days.of(network.states(weights, inputs))
        else:
            states = np.empty((len(days.rows), self.layers[-1]))
            for first in range(0, len(states), WINDOWS_AT_ONCE):
                some = slice(first, first + WINDOWS_AT_ONCE)
                rows = days.rows[some] + np.arange(1 - self.window, 1)[:, None]
                states[some] = network.states(weights, inputs[rows, days.symbols[some]])[-1]
        return self._target.decode(fitted, series, days, network.read_out(weights, states))


class Samples:
    """Runs of days to train on: a window, and a loss on its last day and on the `stretch - 1` days after."""

    def __init__(self, inputs: Floats, targets: Floats, labelled: Ints, window: int, stretch: int) -> None:
        self._inputs = inputs
        self._targets = np.nan_to_num(targets.reshape(*targets.shape[:2], -1), copy=False)
        self._labelled = labelled  # each symbol's rows that have a target
        self._window, self._stretch = window, stretch
        self._days = int(np.maximum(labelled - window + 1, 0).sum())

    @property
    def usual_steps(self) -> int:
        """Few days are soon learnt by heart."""
        return int(np.clip(0.8 * np.sqrt(self._days), 20, 500))

    def _starts(self, shift: int) -> tuple[Ints, Ints]:
        """Every sample's first row with a loss, and its symbol. Together they cover each day once."""
        counts = np.maximum(-((self._window - 1 - self._labelled) // self._stretch), 0)
        symbols = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(symbols)) - np.repeat(counts.cumsum() - counts, counts)
        return self._window - 1 + np.maximum(places * self._stretch - shift, 0), symbols

    def steps_per_epoch(self, size: int) -> int:
        return -(-len(self._starts(0)[0]) // size)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Inputs, targets and each target's share of the loss, all as (day, sample, ...), epoch after epoch."""
        offsets = np.arange(1 - self._window, self._stretch)[:, None]
        while True:
            starts, symbols = self._starts(0)
            order = rng.permutation(len(starts))
            for first in range(0, len(order), size):
                chosen = np.resize(order[first : first + size], size)
                rows, columns = starts[chosen] + offsets, symbols[chosen]
                counted = (rows[self._window - 1 :] < self._labelled[columns]) & (np.arange(size) < len(order) - first)
                rows = np.minimum(rows, len(self._inputs) - 1)
                shares = (counted / counted.sum()).astype(np.float32)
                yield self._inputs[rows, columns], self._targets[rows[self._window - 1 :], columns], shares
