"""Training steps in TensorFlow. Only worker processes import this module."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from bot.core.arrays import Floats
from bot.forecast.forecasts import LEVELS
from bot.forecast.network import Network

Tensor = Any

with suppress(RuntimeError):  # raised if TensorFlow has already run in this process
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def _layer(cell: str, below: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    steps, batch, units = below.shape[0], below.shape[1], recurrent.shape[0]
    seen = tf.reshape(tf.reshape(below, (steps * batch, -1)) @ kernel + bias[0], (steps, batch, -1))

    def advance(carried, now):
        state, memory = carried
        recalled = state @ recurrent
        if cell == "lstm":
            enter, forget, candidate, leave = tf.split(now + recalled, 4, axis=1)
            memory = tf.sigmoid(forget) * memory + tf.sigmoid(enter) * tf.tanh(candidate)
            return tf.sigmoid(leave) * tf.tanh(memory), memory
        if cell == "gru":
            recalled += bias[1]
            keep, reset = tf.split(tf.sigmoid(now[:, :-units] + recalled[:, :-units]), 2, axis=1)
            return keep * state + (1 - keep) * tf.tanh(now[:, -units:] + reset * recalled[:, -units:]), memory
        return tf.tanh(now + recalled), memory

    return tf.scan(advance, seen, (tf.zeros((batch, units)),) * 2)[0]


def _losses(name: str, outputs: Tensor, targets: Tensor) -> Tensor:
    if name == "quantile":
        errors = targets[..., None] - tf.reshape(outputs, (*targets.shape, len(LEVELS)))
        return tf.reduce_mean(tf.maximum(LEVELS * errors, (LEVELS - 1) * errors), axis=(-2, -1))
    return keras.losses.get(name)(targets, outputs)


class Trainer:
    """One compiled step, shared by every fit of the same shape in this process."""

    def __init__(self, network: Network, optimiser: str, loss: str) -> None:
        self._network = network
        self._loss = loss
        self._weights = keras.Variable(np.zeros(sum(network.sizes), np.float32))
        self._optimiser = keras.optimizers.get(optimiser)
        self._optimiser.build([self._weights])
        self.step = tf.function(self._step, jit_compile=True, autograph=False)

    def start(self, weights: Floats, learning_rate: float) -> None:
        self._weights.assign(weights)
        for variable in self._optimiser.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        self._optimiser.learning_rate = learning_rate

    @property
    def weights(self) -> Floats:
        return np.array(self._weights.numpy())

    def _step(self, inputs: Tensor, targets: Tensor, shares: Tensor, kept: list[Tensor], offset: Tensor) -> None:
        with tf.GradientTape() as tape:
            pieces = tf.split(self._weights.value, self._network.sizes)
            *layers, dense, bias = map(tf.reshape, pieces, self._network.shapes)
            for index in range(len(self._network.layers)):
                inputs = _layer(self._network.cell, inputs, *layers[3 * index : 3 * index + 3])
                if kept:
                    inputs *= kept[index]
            outputs = inputs[-targets.shape[0] :] @ dense + bias + offset
            loss = tf.reduce_sum(shares * _losses(self._loss, outputs, targets))
        self._optimiser.apply([tape.gradient(loss, self._weights.value)], [self._weights])


trainer = lru_cache(maxsize=16)(Trainer)
