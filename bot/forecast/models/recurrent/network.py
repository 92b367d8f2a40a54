"""A recurrent network's weights and its forward pass, in NumPy, so that forecasting needs no TensorFlow.

Weights are laid out as in Keras's LSTM, GRU and SimpleRNN layers, and stored as one flat vector.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from bot.core.arrays import Floats, Ints

Cell = Literal["lstm", "gru", "rnn"]
GATES = {"lstm": 4, "gru": 3, "rnn": 1}
MEMORY_DECAY = 30


@dataclass(frozen=True)
class Network:
    cell: Cell
    inputs: int
    layers: tuple[int, ...]
    outputs: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each layer's kernel, recurrent kernel and bias, then the dense layer's kernel and bias."""
        shapes: list[tuple[int, ...]] = []
        for below, units in zip((self.inputs, *self.layers), self.layers, strict=False):
            width = GATES[self.cell] * units
            shapes += [(below, width), (units, width), (2 if self.cell == "gru" else 1, width)]
        return [*shapes, (self.layers[-1], self.outputs), (self.outputs,)]

    @property
    def sizes(self) -> list[int]:
        return [prod(shape) for shape in self.shapes]

    def unflatten(self, weights: Floats) -> list[Floats]:
        pieces = np.split(weights, np.cumsum(self.sizes)[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def initial_weights(self, rng: np.random.Generator, *, silent: bool) -> Floats:
        """Keras's defaults. A `silent` network starts with outputs of zero."""
        weights = np.zeros(sum(self.sizes), np.float32)
        *layers, dense, _ = self.unflatten(weights)
        for kernel in layers[0::3] if silent else [*layers[0::3], dense]:
            kernel[:] = rng.uniform(-1, 1, kernel.shape) * np.sqrt(6 / sum(kernel.shape))
        for recurrent, bias in zip(layers[1::3], layers[2::3], strict=True):
            basis, triangle = np.linalg.qr(rng.normal(size=recurrent.shape[::-1]))
            recurrent[:] = (basis * np.sign(triangle.diagonal())).T
            if self.cell == "lstm":
                bias[:, len(recurrent) : 2 * len(recurrent)] = 1  # the forget gate starts open
        return weights

    def decay(self, rate: float) -> Floats:
        """Each weight's pull towards zero. Memory gets most, as it lets a network learn the market's past by heart."""
        pulls = [*(1, MEMORY_DECAY, 0) * len(self.layers), 1, 0]
        return np.repeat(rate * np.array(pulls, np.float32), self.sizes)

    def states(self, weights: Floats, inputs: Floats, steps: Ints, sequences: Ints) -> Floats:
        """The top layer's state at each pair of `steps` and `sequences`. `inputs` are (step, sequence, feature).

        Double precision keeps the size of a batch from showing in single-precision forecasts.
        """
        layers = self.unflatten(weights.astype(float))
        passing: Iterable[Floats] = inputs
        for index in range(len(self.layers)):
            passing = self._layer(passing, *layers[3 * index : 3 * index + 3])
        order = np.argsort(steps)
        wanted = np.split(order, steps[order].searchsorted(np.arange(1, len(inputs))))
        states = np.empty((len(steps), self.layers[-1]))
        for places, state in zip(wanted, passing, strict=True):
            states[places] = state[sequences[places]]
        return states

    def _layer(self, inputs: Iterable[Floats], kernel: Floats, recurrent: Floats, bias: Floats) -> Iterator[Floats]:
        units = len(recurrent)
        state: Floats = np.zeros((1, units))
        memory = state
        for below in inputs:
            seen, recalled = below @ kernel + bias[0], state @ recurrent
            if self.cell == "lstm":
                enter, forget, candidate, leave = (seen + recalled).reshape(-1, 4, units).swapaxes(0, 1)
                memory = sigmoid(forget) * memory + sigmoid(enter) * np.tanh(candidate)
                state = sigmoid(leave) * np.tanh(memory)
            elif self.cell == "gru":
                recalled += bias[1]
                keep, reset = sigmoid(seen[:, :-units] + recalled[:, :-units]).reshape(-1, 2, units).swapaxes(0, 1)
                state = keep * state + (1 - keep) * np.tanh(seen[:, -units:] + reset * recalled[:, -units:])
            else:
                state = np.tanh(seen + recalled)
            yield state

    def read_out(self, weights: Floats, states: Floats) -> Floats:
        *_, kernel, bias = self.unflatten(weights)
        outputs: Floats = states @ kernel + bias
        return outputs


def log_odds(chance: Floats) -> Floats:
    odds: Floats = np.log(chance.clip(0.01, 0.99) / (1 - chance).clip(0.01, 0.99))
    return odds


def sigmoid(values: Floats) -> Floats:
    chances: Floats = 0.5 + 0.5 * np.tanh(0.5 * values)
    return chances
