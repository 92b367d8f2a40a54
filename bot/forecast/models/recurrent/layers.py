"""Recurrent layers in TensorFlow, for training. They compute what Keras's layers do, and faster on a CPU.

Each maps (step, sample, feature) to (step, sample, unit), and takes its weights as `Network.shapes` lays them out.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Tensor = Any
Tensors = tuple[Tensor, ...]


def lstm(inputs: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """An LSTM through TensorFlow's fused kernel, which runs all steps in one call. XLA cannot compile it, and need not.

    BlockLSTMV2 takes the gates in Keras's order, but its gradient is wrong on a CPU. The first version's is right.
    """
    zero_state, no_peephole = tf.zeros((inputs.shape[1], recurrent.shape[0])), tf.zeros(recurrent.shape[0])
    input_gate, forget_gate, candidate, output_gate = tf.split(tf.concat([kernel, recurrent, bias], axis=0), 4, axis=1)
    reordered = tf.concat([input_gate, candidate, forget_gate, output_gate], axis=1)
    *_, states = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(inputs.shape[0], tf.int64),
        x=inputs,
        cs_prev=zero_state,
        h_prev=zero_state,
        w=reordered[:-1],
        b=reordered[-1],
        forget_bias=0,
        cell_clip=-1,  # no clipping
        wci=no_peephole,
        wcf=no_peephole,
        wco=no_peephole,
    )
    return states


def rnn(inputs: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """A simple (Elman) RNN."""
    zero_state = tf.zeros((inputs.shape[1], recurrent.shape[0]))
    return tf.scan(
        lambda state, from_input: tf.tanh(from_input + state @ recurrent), inputs @ kernel + bias, zero_state
    )


def gru(inputs: Tensor, kernel: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """A GRU with its gradient written out.

    There is no fused GRU for a CPU, and the automatic gradient stores so much that it is several times slower.
    """
    matrices = (tf.transpose(tf.concat(pair, axis=0)) for pair in ([kernel, bias[:1]], [recurrent, bias[1:]]))
    states = tf.custom_gradient(_gru_with_gradient)(tf.transpose(inputs, (0, 2, 1)), *matrices)
    return tf.transpose(states, (0, 2, 1))


def _gru_with_gradient(inputs: Tensor, kernel: Tensor, recurrent: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensors]]:
    """The states, and the function that does backpropagation through time. `d_x` is the loss's gradient in `x`.

    Samples lie along the last axis, which makes each gate one block of memory: `inputs` are (step, feature, sample),
    and states are (step, unit, sample). Each matrix has 3 * units rows, and its bias as its last column.
    """
    steps, _, samples = inputs.shape
    zero_state = tf.zeros((recurrent.shape[0] // 3, samples))

    def with_ones(values: Tensor) -> Tensor:
        """Appends the row that a matrix's bias column multiplies."""
        return tf.concat([values, tf.ones((1, samples))], axis=0)

    def gates(from_input: Tensor, from_state: Tensor) -> Tensors:
        """The update gate, the reset gate, the candidate state, and the term that the reset gate scales."""
        from_input, from_state = tf.split(from_input, 3), tf.split(from_state, 3)
        update, reset = (0.5 + 0.5 * tf.tanh(0.5 * (from_input[gate] + from_state[gate])) for gate in (0, 1))  # sigmoid
        return update, reset, tf.tanh(from_input[2] + reset * from_state[2]), from_state[2]

    def forward(step: Tensor, state: Tensor) -> tuple[Tensors, Tensors]:
        from_input, from_state = kernel @ with_ones(inputs[step]), recurrent @ with_ones(state)
        update, _, candidate, _ = gates(from_input, from_state)
        new_state = candidate + update * (state - candidate)
        return (new_state,), (new_state, state, from_input, from_state)

    gates_shape = (3 * zero_state.shape[0], samples)
    recorded_shapes = (zero_state.shape, zero_state.shape, gates_shape, gates_shape)
    _, (states, previous_states, from_inputs, from_states) = _scan(steps, forward, (zero_state,), recorded_shapes)

    def gradients(d_states: Tensor) -> Tensors:
        kernel_transposed, recurrent_transposed = tf.transpose(kernel[:, :-1]), tf.transpose(recurrent[:, :-1])

        def backward(step: Tensor, d_later: Tensor, d_kernel: Tensor, d_recurrent: Tensor) -> tuple[Tensors, Tensors]:
            update, reset, candidate, reset_term = gates(from_inputs[step], from_states[step])
            d_state = d_later + d_states[step]
            # These three are taken before the gate's activation function.
            d_candidate = d_state * (1 - update) * (1 - candidate**2)
            d_update = d_state * (previous_states[step] - candidate) * update * (1 - update)
            d_reset = d_candidate * reset_term * reset * (1 - reset)
            d_from_input = tf.concat([d_update, d_reset, d_candidate], axis=0)
            d_from_state = tf.concat([d_update, d_reset, d_candidate * reset], axis=0)
            d_kernel += tf.matmul(d_from_input, with_ones(inputs[step]), transpose_b=True)
            d_recurrent += tf.matmul(d_from_state, with_ones(previous_states[step]), transpose_b=True)
            d_previous = d_state * update + recurrent_transposed @ d_from_state
            return (d_previous, d_kernel, d_recurrent), (kernel_transposed @ d_from_input,)

        zeros = (zero_state, tf.zeros_like(kernel), tf.zeros_like(recurrent))
        (_, d_kernel, d_recurrent), (d_inputs,) = _scan(steps, backward, zeros, (inputs.shape[1:],), reverse=True)
        return d_inputs, d_kernel, d_recurrent

    return states, gradients


def _scan(
    steps: int, advance: Callable[..., tuple[Tensors, Tensors]], carried: Tensors, shapes: Any, reverse: bool = False
) -> tuple[Tensors, Tensors]:
    """A loop over the steps, like `jax.lax.scan`.

    `advance(step, *carried)` returns the tensors to carry to the next step, and those to record, which have `shapes`.
    The result is the last carried tensors, and each recorded one stacked by step.
    """

    def body(count: Tensor, carried: Tensors, records: list[Any]) -> tuple[Tensor, Tensors, list[Any]]:
        step = steps - 1 - count if reverse else count
        carried, recorded = advance(step, *carried)
        return count + 1, carried, [record.write(step, each) for record, each in zip(records, recorded, strict=True)]

    records = [tf.TensorArray(tf.float32, steps, element_shape=shape) for shape in shapes]
    _, carried, records = tf.while_loop(lambda count, *_: count < steps, body, (0, carried, records))
    return carried, tuple(record.stack() for record in records)


CELLS = {"lstm": lstm, "gru": gru, "rnn": rnn}
