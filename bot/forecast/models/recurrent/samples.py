"""The training days, cut into sequences and dealt into mini-batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.core.arrays import Floats, Ints

# The arrays of one training step, in this order:
#   inputs         (day, sample, feature), where a sample has window + stretch - 1 days
#   targets        (stretch * sample, target): a row for each scored day of each sample
#   loss weights   (stretch * sample,): they sum to 1, and are 0 for padding
#   dropout draws  only with dropout, one array for each layer: (day, sample, unit) integers under DROPOUT_DRAW_RANGE
MiniBatch = tuple[NDArray[Any], ...]
DROPOUT_DRAW_RANGE = 2**16
MIN_BATCH_SIZE = 16


class TrainingSamples:
    """All samples of one fit. A sample is a sequence of one symbol's consecutive bars.

    Its first `window - 1` days only warm up the network's state, and each of the next `stretch` days is scored against
    its target. With a stretch of 1 this is the usual sliding window. A longer one gets many losses from one pass.
    """

    def __init__(self, inputs: Floats, targets: Floats, labelled: Ints, window: int, stretch: int) -> None:
        """`inputs` and `targets` are (bar, symbol, ...). `labelled` counts each symbol's bars that have a target."""
        self._bar_count, self._symbol_count = inputs.shape[:2]
        # Bar and symbol are flattened into one axis, so that one `take` gathers a batch.
        self._inputs = inputs.astype(np.float32, copy=False).reshape(-1, inputs.shape[-1])
        self._targets = np.nan_to_num(targets.astype(np.float32, copy=False).reshape(len(self._inputs), -1), copy=False)
        self._labelled = labelled
        self._window, self._stretch = window, stretch
        scored_days = np.maximum(labelled - window + 1, 0)
        samples_per_symbol = (scored_days + stretch - 1) // stretch
        # Each sample's symbol and first bar. A symbol's samples start `stretch` bars apart.
        self._symbols = np.repeat(np.arange(len(samples_per_symbol)), samples_per_symbol)
        self._starts = stretch * np.concatenate([np.arange(count) for count in samples_per_symbol])

    def batch_size(self, most: int) -> int:
        """`most`, or a smaller power of two if that holds all the samples.

        TensorFlow compiles the training step anew for each size, so few different sizes are used.
        """
        needed = max(len(self._starts), MIN_BATCH_SIZE)
        return min(most, 1 << (needed - 1).bit_length())

    def steps_per_epoch(self, size: int) -> int:
        return (len(self._starts) + size - 1) // size

    def batches(
        self, size: int, dropout_layers: Sequence[int], rng: np.random.Generator, *, exact_epochs: bool
    ) -> Iterator[MiniBatch]:
        """Shuffled batches, epoch after epoch without end. `dropout_layers` gives each layer's units, or is empty.

        The last batch of an epoch is filled up with repeated samples. With `exact_epochs`, those get no weight.
        """
        day_offsets = np.arange(self._window + self._stretch - 1)[:, None]
        scored = slice(self._window - 1, None)
        draw_shapes = [(len(day_offsets), size, units) for units in dropout_layers]
        if draw_shapes:  # of the top layer, only the scored days are used
            draw_shapes[-1] = (self._stretch, size, dropout_layers[-1])
        while True:
            order = rng.permutation(len(self._starts))
            for first in range(0, len(order), size):
                chosen = order.take(np.arange(first, first + size), mode="wrap")
                rows, symbols = self._starts[chosen] + day_offsets, self._symbols[chosen]
                counted = rows[scored] < self._labelled[symbols]  # a symbol's last sample may run past its targets
                if exact_epochs:
                    counted[:, len(order) - first :] = False
                flat_index = np.minimum(rows, self._bar_count - 1) * self._symbol_count + symbols
                yield (
                    self._inputs.take(flat_index, axis=0),
                    self._targets.take(flat_index[scored].ravel(), axis=0),
                    (counted / counted.sum()).astype(np.float32).ravel(),
                    *(rng.integers(DROPOUT_DRAW_RANGE, size=shape, dtype=np.uint16) for shape in draw_shapes),
                )
