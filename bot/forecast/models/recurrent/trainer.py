"""Gradient descent in TensorFlow. Only worker processes import this module."""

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
from bot.forecast.models.recurrent.samples import DROPOUT_DRAW_RANGE, MiniBatch
from bot.forecast.models.recurrent.targets import OUTPUTS_PER_QUANTILE_TARGET, adjusted_quantiles

BYTES_PER_CALL = 1_000_000  # small batches go to TensorFlow several at a time, as each call has a cost


def _pinball_gradient(outputs: Tensor, usual: Tensor, targets: Tensor, loss_weights: Tensor) -> Tensor:
    """The gradient of the mean pinball loss in the network's `outputs`.

    The loss itself is never computed. Its slope in a quantile is 1 - level if the outcome fell below, or else -level.
    """
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        # Laid out as (target, level, scored day), which gives the processor long rows to work on.
        parts = tf.split(tf.transpose(outputs), OUTPUTS_PER_QUANTILE_TARGET)
        spread, tails, centre = (part[:, None] for part in parts)
        quantiles = adjusted_quantiles(tf.transpose(usual)[..., None], spread, tails, centre, tf.exp)
    slopes = tf.cast(tf.transpose(targets)[:, None] < quantiles, tf.float32) - LEVELS[:, None]
    return tape.gradient(quantiles, outputs, slopes * loss_weights / usual.shape.num_elements())


class Trainer:
    """Trains networks of one architecture, one after another: call `start`, then `train`, and read `weights`.

    Compiling the training step is slow. So whatever differs between fits is an argument of the compiled function, and
    `shared_trainer` keeps one trainer for all fits of an architecture.
    """

    def __init__(self, network: Network, optimiser: str, loss: str) -> None:
        self._network = network
        self._loss = loss
        self._variable = keras.Variable(np.zeros(sum(network.sizes), np.float32))  # the weights that the steps move
        self._optimiser = keras.optimizers.get(optimiser)
        self._optimiser.build([self._variable])
        self._compiled_steps = tf.function(self._steps, jit_compile=network.cell != "lstm", autograph=False)

    def start(
        self, weights: Floats, usual: Floats, *, learning_rate: float, decay: float, dropout: float, smoothing: float
    ) -> None:
        """Begin a new fit from `weights`. `usual` is the forecast that outputs of zero stand for.

        `self.weights` is an exponential moving average of the weights over the steps (Polyak averaging), which keeps
        the share `smoothing` of itself at each step. With 0, it is simply the latest weights.
        """
        self.weights = weights
        constants = (usual, self._network.decay_rates(decay), dropout, smoothing)
        self._constants = [tf.constant(each, tf.float32) for each in constants]
        self._variable.assign(weights)
        for variable in self._optimiser.variables:  # forget the last fit's momentum and count of steps
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self._optimiser.learning_rate = learning_rate

    def train(self, batches: Iterator[MiniBatch]) -> None:
        """Take one step for each batch."""
        for first in batches:
            group_size = 1 + BYTES_PER_CALL // sum(part.nbytes for part in first)
            group = [first, *islice(batches, group_size - 1)]
            # A short last group is padded, as a new shape would be compiled anew. The padding is not trained on.
            padding = [first] * (group_size - len(group))
            stacked = [np.stack(parts) for parts in zip(*group, *padding, strict=True)]
            count = np.array(len(group), np.int32)
            self.weights = self._compiled_steps(stacked, count, self.weights, *self._constants).numpy()

    def _steps(self, batches: list[Tensor], count: Tensor, average: Tensor, *constants: Tensor) -> Tensor:
        """Train on the first `count` of the stacked batches. Returns the new moving average of the weights."""
        usual, decay_rates, dropout, smoothing = constants

        def step(index: Tensor, average: Tensor) -> Tensors:
            gradient = self._gradient(usual, dropout, *(part[index] for part in batches))
            self._optimiser.apply([gradient + decay_rates * self._variable.value], [self._variable])
            return index + 1, smoothing * average + (1 - smoothing) * self._variable.value

        return tf.while_loop(lambda index, _: index < count, step, (0, average), parallel_iterations=1)[1]

    def _gradient(
        self, usual: Tensor, dropout: Tensor, inputs: Tensor, targets: Tensor, loss_weights: Tensor, *draws: Tensor
    ) -> Tensor:
        """The loss's gradient in the flat weights. The arguments from `inputs` on are those of a `MiniBatch`."""
        weights = tf.convert_to_tensor(self._variable.value)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            outputs = self._forward(weights, inputs, loss_weights.shape[0], dropout, draws)
            if self._loss != "quantile":
                losses = keras.losses.get(self._loss)(targets, usual + outputs)
        if self._loss != "quantile":
            return tape.gradient(losses, weights, loss_weights)
        # Compiled on its own, so that XLA speeds it up for an LSTM too, whose whole step it cannot compile.
        pinball_gradient = tf.function(_pinball_gradient, jit_compile=True, autograph=False)
        return tape.gradient(outputs, weights, pinball_gradient(outputs, usual, targets, loss_weights))

    def _forward(self, weights: Tensor, inputs: Tensor, scored_rows: int, dropout: Tensor, draws: Tensors) -> Tensor:
        """(`scored_rows`, output): the network's outputs on each scored day of each sample."""
        network = self._network
        *layers, dense_kernel, dense_bias = map(tf.reshape, tf.split(weights, network.sizes), network.shapes)
        scored_days = scored_rows // inputs.shape[1]
        states = inputs
        for index in range(len(network.layers)):
            states = CELLS[network.cell](states, *layers[3 * index : 3 * index + 3])
            if index == len(network.layers) - 1:
                states = states[-scored_days:]
            if draws:
                kept = tf.cast(draws[index], tf.float32) >= dropout * DROPOUT_DRAW_RANGE
                states *= tf.cast(kept, tf.float32) / (1 - dropout)
        return tf.nn.bias_add(tf.reshape(states, (scored_rows, -1)) @ dense_kernel, dense_bias)


shared_trainer = lru_cache(maxsize=32)(Trainer)
