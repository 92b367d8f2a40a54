"""Recurrent layers in TensorFlow. Each maps (step, sample, feature) to (step, sample, unit), as Keras's layer does."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Tensor = Any
Tensors = tuple[Tensor, ...]


def lstm(below: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """TensorFlow's fused kernel runs all steps in one call. XLA cannot compile it, and need not.

    BlockLSTMV2 takes the gates in Keras's order, but its gradient is wrong on a CPU. The first version's is right.
    """
    start, peephole = tf.zeros((below.shape[1], recurrent.shape[0])), tf.zeros(recurrent.shape[0])
    enter, forget, candidate, leave = tf.split(tf.concat([kernel, recurrent, bias], axis=0), 4, axis=1)
    matrix = tf.concat([enter, candidate, forget, leave], axis=1)
    return tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(below.shape[0], tf.int64),
        x=below,
        cs_prev=start,
        h_prev=start,
        w=matrix[:-1],
        b=matrix[-1],
        forget_bias=0,
        cell_clip=-1,
        **dict.fromkeys(("wci", "wcf", "wco"), peephole),
    )[-1]


def rnn(below: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    start = tf.zeros((below.shape[1], recurrent.shape[0]))
    return tf.scan(lambda state, seen: tf.tanh(seen + state @ recurrent), below @ kernel + bias, start)


def gru(below: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """There is no fused GRU for a CPU, and an automatic gradient stores so much that it is several times slower."""
    matrices = (tf.transpose(tf.concat(pair, axis=0)) for pair in ([kernel, bias[:1]], [recurrent, bias[1:]]))
    return tf.transpose(tf.custom_gradient(_gru)(tf.transpose(below, (0, 2, 1)), *matrices), (0, 2, 1))


def _gru(below: Tensor, kernel: Tensor, recurrent: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
    """Samples lie along the last axis, which makes each gate one block of memory. A matrix ends with its bias."""
    steps, _, samples = below.shape
    start = tf.zeros((recurrent.shape[0] // 3, samples))

    def with_ones(values: Tensor) -> Tensor:
        return tf.concat([values, tf.ones((1, samples))], axis=0)

    def gates(seen: Tensor, recalled: Tensor) -> Tensors:
        seen, recalled = tf.split(seen, 3), tf.split(recalled, 3)
        keep, reset = (0.5 + 0.5 * tf.tanh(0.5 * (seen[gate] + recalled[gate])) for gate in (0, 1))
        return keep, reset, tf.tanh(seen[2] + reset * recalled[2]), recalled[2]

    def forward(step: Tensor, state: Tensor) -> tuple[Tensors, Tensors]:
        seen, recalled = kernel @ with_ones(below[step]), recurrent @ with_ones(state)
        keep, _, candidate, _ = gates(seen, recalled)
        after = candidate + keep * (state - candidate)
        return (after,), (after, state, seen, recalled)

    wide = (3 * start.shape[0], samples)
    _, (states, before, seen, recalled) = _loop(steps, forward, (start,), (start.shape, start.shape, wide, wide))

    def gradients(to_states: Tensor) -> Tensors:
        kernel_back, recurrent_back = tf.transpose(kernel[:, :-1]), tf.transpose(recurrent[:, :-1])

        def backward(step: Tensor, later: Tensor, to_kernel: Tensor, to_recurrent: Tensor) -> tuple[Tensors, Tensors]:
            keep, reset, candidate, memory = gates(seen[step], recalled[step])
            to_state = later + to_states[step]
            to_candidate = to_state * (1 - keep) * (1 - candidate**2)
            to_keep = to_state * (before[step] - candidate) * keep * (1 - keep)
            to_reset = to_candidate * memory * reset * (1 - reset)
            to_seen = tf.concat([to_keep, to_reset, to_candidate], axis=0)
            to_recalled = tf.concat([to_keep, to_reset, to_candidate * reset], axis=0)
            to_kernel += tf.matmul(to_seen, with_ones(below[step]), transpose_b=True)
            to_recurrent += tf.matmul(to_recalled, with_ones(before[step]), transpose_b=True)
            return (to_state * keep + recurrent_back @ to_recalled, to_kernel, to_recurrent), (kernel_back @ to_seen,)

        sums = (start, tf.zeros_like(kernel), tf.zeros_like(recurrent))
        (_, *to_matrices), (to_below,) = _loop(steps, backward, sums, (below.shape[1:],), reverse=True)
        return to_below, *to_matrices

    return states, gradients


def _loop(
    steps: int, advance: Callable[..., tuple[Tensors, Tensors]], carried: Tensors, shapes: Any, reverse: bool = False
) -> tuple[Tensors, Tensors]:
    """`advance(step, *carried)` gives what is carried on and what is recorded. Returns the last, and the records."""

    def body(count: Tensor, carried: Tensors, records: list[Any]) -> tuple[Tensor, Tensors, list[Any]]:
        step = steps - 1 - count if reverse else count
        carried, recorded = advance(step, *carried)
        return count + 1, carried, [record.write(step, each) for record, each in zip(records, recorded, strict=True)]

    records = [tf.TensorArray(tf.float32, steps, element_shape=shape) for shape in shapes]
    _, carried, records = tf.while_loop(lambda count, *_: count < steps, body, (0, carried, records))
    return carried, tuple(record.stack() for record in records)


CELLS = {"lstm": lstm, "gru": gru, "rnn": rnn}
