"""Training steps in TensorFlow. Only worker processes import this module."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import keras
import numpy as np
import tensorflow as tf

from bot.core.arrays import Floats
from bot.forecast.forecasts import LEVELS
from bot.forecast.models.recurrent.layers import CELLS, Tensor, Tensors
from bot.forecast.models.recurrent.network import Network
from bot.forecast.models.recurrent.samples import DRAWS, MiniBatch
from bot.forecast.models.recurrent.targets import QUANTILE_PARTS, reshaped_quantiles

BYTES_AT_ONCE = 1_000_000  # small batches go to TensorFlow several at a time, as each call has a cost


def _quantile_slope(outputs: Tensor, usual: Tensor, targets: Tensor, shares: Tensor) -> Tensor:
    """The gradient of the quantile loss, which needs only the side of each quantile that the outcome fell on."""
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        # As (target, level, day), which gives the processor long rows to work on.
        spread, tails, centre = (part[:, None] for part in tf.split(tf.transpose(outputs), QUANTILE_PARTS))
        quantiles = reshaped_quantiles(tf.transpose(usual)[..., None], spread, tails, centre, tf.exp)
    sides = tf.cast(tf.transpose(targets)[:, None] < quantiles, tf.float32) - LEVELS[:, None]
    return tape.gradient(quantiles, outputs, sides * shares / usual.shape.num_elements())


class Trainer:
    """One traced step, shared by every fit of the same shape in this process."""

    def __init__(self, network: Network, optimiser: str, loss: str) -> None:
        self._network = network
        self._loss = loss
        self._weights = keras.Variable(np.zeros(sum(network.sizes), np.float32))
        self._optimiser = keras.optimizers.get(optimiser)
        self._optimiser.build([self._weights])
        self._run = tf.function(self._steps, jit_compile=network.cell != "lstm", autograph=False)

    def start(
        self, weights: Floats, usual: Floats, *, learning_rate: float, decay: float, dropout: float, smoothing: float
    ) -> None:
        """`usual` is what outputs of zero stand for. With `smoothing`, `weights` is a running mean over the steps."""
        self.weights = weights
        fixed = (usual, self._network.decay(decay), dropout, smoothing)
        self._fixed = [tf.constant(each, tf.float32) for each in fixed]
        self._weights.assign(weights)
        for variable in self._optimiser.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self._optimiser.learning_rate = learning_rate

    def train(self, batches: Iterator[MiniBatch]) -> None:
        for first in batches:
            size = 1 + BYTES_AT_ONCE // sum(part.nbytes for part in first)
            group = [first, *islice(batches, size - 1)]
            padded = [np.stack(parts) for parts in zip(*group, *[first] * (size - len(group)), strict=True)]
            self.weights = self._run(padded, np.array(len(group), np.int32), self.weights, *self._fixed).numpy()

    def _steps(self, batches: list[Tensor], count: Tensor, mean: Tensor, *fixed: Tensor) -> Tensor:
        usual, decay, dropout, smoothing = fixed

        def step(index: Tensor, mean: Tensor) -> Tensors:
            gradient = self._gradient(usual, dropout, *(part[index] for part in batches))
            self._optimiser.apply([gradient + decay * self._weights.value], [self._weights])
            return index + 1, smoothing * mean + (1 - smoothing) * self._weights.value

        return tf.while_loop(lambda index, _: index < count, step, (0, mean), parallel_iterations=1)[1]

    def _gradient(
        self, usual: Tensor, dropout: Tensor, inputs: Tensor, targets: Tensor, shares: Tensor, *draws: Tensor
    ) -> Tensor:
        network, weights = self._network, tf.convert_to_tensor(self._weights.value)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            *layers, dense, bias = map(tf.reshape, tf.split(weights, network.sizes), network.shapes)
            for index in range(len(network.layers)):
                inputs = CELLS[network.cell](inputs, *layers[3 * index : 3 * index + 3])
                if index == len(network.layers) - 1:
                    inputs = inputs[-(shares.shape[0] // inputs.shape[1]) :]
                if draws:
                    kept = tf.cast(draws[index], tf.float32) >= dropout * DRAWS
                    inputs *= tf.cast(kept, tf.float32) / (1 - dropout)
            outputs = tf.nn.bias_add(tf.reshape(inputs, (shares.shape[0], -1)) @ dense, bias)
            if self._loss != "quantile":
                outputs, slope = keras.losses.get(self._loss)(targets, usual + outputs), shares
        if self._loss == "quantile":
            slope = tf.function(_quantile_slope, jit_compile=True, autograph=False)(outputs, usual, targets, shares)
        return tape.gradient(outputs, weights, slope)


trainer = lru_cache(maxsize=32)(Trainer)
