"""A recurrent network's weights and its forward pass, in NumPy, so that forecasting needs no TensorFlow.

Weights are laid out as in Keras's LSTM, GRU and SimpleRNN layers, and stored as one flat vector.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from bot.core.arrays import Floats, Ints
from bot.forecast.models.probabilities import sigmoid

Cell = Literal["lstm", "gru", "rnn"]
GATES = {"lstm": 4, "gru": 3, "rnn": 1}  # blocks of columns in a layer's kernels, each as wide as the layer
# Weight decay is this many times stronger on recurrent kernels, as memory lets a network learn history by heart.
RECURRENT_DECAY_FACTOR = 30


@dataclass(frozen=True)
class Network:
    """The architecture: stacked recurrent layers, then a dense layer. The weights are passed to each method."""

    cell: Cell
    inputs: int  # features
    layers: tuple[int, ...]  # the units of each recurrent layer
    outputs: int

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """Each layer's kernel, recurrent kernel and bias, then the dense layer's kernel and bias."""
        shapes: list[tuple[int, ...]] = []
        bias_rows = 2 if self.cell == "gru" else 1  # Keras's GRU has one bias for the input and one for the state
        for input_size, units in zip((self.inputs, *self.layers), self.layers, strict=False):
            width = GATES[self.cell] * units
            shapes += [(input_size, width), (units, width), (bias_rows, width)]
        return [*shapes, (self.layers[-1], self.outputs), (self.outputs,)]

    @property
    def sizes(self) -> list[int]:
        return [prod(shape) for shape in self.shapes]

    def unflatten(self, weights: Floats) -> list[Floats]:
        """Views of the flat vector, with `shapes`."""
        pieces = np.split(weights, np.cumsum(self.sizes)[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def initial_weights(self, rng: np.random.Generator, *, zero_outputs: bool) -> Floats:
        """Keras's defaults: Glorot uniform kernels, orthogonal recurrent kernels, and biases of zero.

        With `zero_outputs` the dense layer starts at zero, and so does every output.
        """
        weights = np.zeros(sum(self.sizes), np.float32)
        *layers, dense_kernel, _ = self.unflatten(weights)
        kernels, recurrent_kernels, biases = layers[0::3], layers[1::3], layers[2::3]
        for kernel in kernels if zero_outputs else [*kernels, dense_kernel]:
            kernel[:] = rng.uniform(-1, 1, kernel.shape) * np.sqrt(6 / sum(kernel.shape))
        for recurrent, bias in zip(recurrent_kernels, biases, strict=True):
            basis, triangle = np.linalg.qr(rng.normal(size=recurrent.shape[::-1]))
            recurrent[:] = (basis * np.sign(triangle.diagonal())).T
            if self.cell == "lstm":
                units = len(recurrent)
                bias[:, units : 2 * units] = 1  # the forget gate starts open
        return weights

    def decay_rates(self, rate: float) -> Floats:
        """The weight decay (L2 penalty) of each weight in the flat vector. Biases have none."""
        recurrent_layer, dense_layer = (1, RECURRENT_DECAY_FACTOR, 0), (1, 0)
        factors = [*recurrent_layer * len(self.layers), *dense_layer]
        return np.repeat(rate * np.array(factors, np.float32), self.sizes)

    def states(self, weights: Floats, inputs: Floats, steps: Ints, sequences: Ints) -> Floats:
        """(point, unit): the top layer's state after step `steps[i]` of sequence `sequences[i]`.

        `inputs` are (step, sequence, feature). The pass is in double precision, so that a float32 forecast comes out
        the same however many sequences are run together.
        """
        layers = self.unflatten(weights.astype(float))
        # The layers are chained generators, so only the current step's states are held in memory.
        stream: Iterable[Floats] = inputs
        for index in range(len(self.layers)):
            stream = self._run_layer(stream, *layers[3 * index : 3 * index + 3])
        order = np.argsort(steps)
        points_by_step = np.split(order, steps[order].searchsorted(np.arange(1, len(inputs))))
        states = np.empty((len(steps), self.layers[-1]))
        for points, state in zip(points_by_step, stream, strict=True):
            states[points] = state[sequences[points]]
        return states

    def _run_layer(self, inputs: Iterable[Floats], kernel: Floats, recurrent: Floats, bias: Floats) -> Iterator[Floats]:
        """One layer's (sequence, unit) state after each step."""
        units = len(recurrent)
        state: Floats = np.zeros((1, units))
        cell_state = state
        for step_input in inputs:
            from_input, from_state = step_input @ kernel + bias[0], state @ recurrent
            if self.cell == "lstm":
                gates = (from_input + from_state).reshape(-1, 4, units)
                input_gate, forget_gate, candidate, output_gate = gates.swapaxes(0, 1)
                cell_state = sigmoid(forget_gate) * cell_state + sigmoid(input_gate) * np.tanh(candidate)
                state = sigmoid(output_gate) * np.tanh(cell_state)
            elif self.cell == "gru":
                from_state += bias[1]
                gates = sigmoid(from_input[:, :-units] + from_state[:, :-units]).reshape(-1, 2, units)
                update_gate, reset_gate = gates.swapaxes(0, 1)
                candidate = np.tanh(from_input[:, -units:] + reset_gate * from_state[:, -units:])
                state = update_gate * state + (1 - update_gate) * candidate
            else:
                state = np.tanh(from_input + from_state)
            yield state

    def dense_outputs(self, weights: Floats, states: Floats) -> Floats:
        """The dense layer: (point, unit) to (point, output)."""
        *_, kernel, bias = self.unflatten(weights)
        outputs: Floats = states @ kernel + bias
        return outputs
