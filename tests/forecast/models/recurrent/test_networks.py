"""The NumPy forward pass and the fast training step against plain Keras."""

import numpy as np
import pytest

from bot.forecast.lifecycle import tasks
from bot.forecast.models.recurrent.network import Network
from bot.forecast.models.recurrent.samples import TrainingSamples
from tests.forecast.helpers import figures
from tests.support import random_bars

BARS = random_bars(("AAA",), "2021-01-04", "2022-12-30")
CUT_DAY = BARS.dates[400].item()


def run(executor, function, *arguments):
    ((_, result),) = executor.map(function, [arguments])
    return result


def train_both(network, optimiser, loss, weights, inputs, targets):
    """In a worker: Keras's outputs at the start, then the weights after three steps, by Keras and by us."""
    import keras

    from bot.forecast.models.recurrent.trainer import shared_trainer

    layer = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU, "rnn": keras.layers.SimpleRNN}[network.cell]
    layers = [layer(units, return_sequences=units != network.layers[-1], unroll=True) for units in network.layers]
    model = keras.Sequential([keras.Input((len(inputs), network.inputs)), *layers, keras.layers.Dense(2)])
    pieces = zip(network.unflatten(weights), model.weights, strict=True)
    model.set_weights([piece.reshape(variable.shape) for piece, variable in pieces])
    model.compile(keras.optimizers.get({"class_name": optimiser, "config": {"learning_rate": 0.1}}), loss)
    model.run_eagerly = True
    outputs = np.asarray(model(inputs.swapaxes(0, 1)))
    for _ in range(3):
        model.train_on_batch(inputs.swapaxes(0, 1), targets)
    ours = shared_trainer(network, optimiser, loss)
    ours.start(weights, np.zeros(2), learning_rate=0.1, decay=0, dropout=0, smoothing=0)
    ours.train(iter([(inputs, targets, np.full(len(targets), 1 / len(targets), np.float32))] * 3))
    return outputs, np.concatenate([each.ravel() for each in model.get_weights()]), ours.weights


@pytest.mark.parametrize(
    ("cell", "layers", "optimiser", "loss"),
    [("lstm", (5, 4), "adam", "mse"), ("gru", (5, 4), "sgd", "huber"), ("rnn", (4,), "adadelta", "mae")],
)
def test_a_network_forecasts_and_learns_as_keras_does(executor, cell, layers, optimiser, loss):
    network, rng = Network(cell, 3, layers, 2), np.random.default_rng(0)
    weights, inputs, targets = (
        rng.normal(0, 0.6, size).astype("f") for size in (sum(network.sizes), (6, 8, 3), (8, 2))
    )
    outputs, theirs, ours = run(executor, train_both, network, optimiser, loss, weights, inputs, targets)
    np.testing.assert_allclose(
        network.dense_outputs(weights, network.states(weights, inputs, np.full(8, 5), np.arange(8))), outputs, atol=1e-5
    )
    np.testing.assert_allclose(ours - weights, theirs - weights, rtol=0.02, atol=2e-6)


def stages(spec, counts):
    return dict(tasks.fit_at_lengths(spec, BARS, BARS.symbols, CUT_DAY, counts))


@pytest.mark.parametrize(("name", "length"), [("classic_multiday", "epochs"), ("gru", "steps")])
def test_a_stage_of_one_run_equals_a_fresh_fit_of_that_length(make_models, executor, name, length):
    staged = run(executor, stages, make_models().spec(name), [1, 3])
    fresh = make_models({name: {length: 3}}).fit_and_forecast([name], BARS, BARS.symbols, CUT_DAY)[name]
    np.testing.assert_array_equal(figures(staged[3]), figures(fresh))
    assert not np.array_equal(figures(staged[1]), figures(fresh), equal_nan=True)


@pytest.mark.parametrize("stretch", [1, 7])
def test_an_epoch_has_each_labelled_day_once(stretch):
    numbers = np.arange(80.0).reshape(40, 2, 1)
    samples = TrainingSamples(numbers, numbers, labelled=np.array([37, 21]), window=4, stretch=stretch)
    batches = samples.batches(5, (), np.random.default_rng(0), exact_epochs=True)
    seen = []
    for _ in range(samples.steps_per_epoch(5)):
        inputs, targets, loss_weights = next(batches)
        np.testing.assert_array_equal(inputs[3:].ravel(), targets.ravel())
        seen += targets[loss_weights > 0, 0].tolist()
    assert sorted(seen) == sorted([*numbers[3:37, 0, 0], *numbers[3:21, 1, 0]])
