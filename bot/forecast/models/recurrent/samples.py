"""Training days, cut into samples and dealt into batches."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bot.core.arrays import Floats, Ints

# Inputs as (day, sample, feature); targets and their shares of the loss, a row for each labelled day of each sample;
# then, with dropout, a random draw for each state of each layer.
MiniBatch = tuple[NDArray[Any], ...]
DRAWS = 2**16


class Samples:
    """A sample is a window of days with a loss on its last, and on the `stretch - 1` days after."""

    def __init__(self, inputs: Floats, targets: Floats, labelled: Ints, window: int, stretch: int) -> None:
        """`inputs` and `targets` are (bar, symbol, ...); `labelled` counts each symbol's rows that have a target."""
        self._rows, self._symbol_count = inputs.shape[:2]
        self._inputs = inputs.astype(np.float32, copy=False).reshape(-1, inputs.shape[-1])
        self._targets = np.nan_to_num(targets.astype(np.float32, copy=False).reshape(len(self._inputs), -1), copy=False)
        self._labelled = labelled
        self._window, self._stretch = window, stretch
        days = np.maximum(labelled - window + 1, 0)
        counts = -(-days // stretch)
        self._symbols = np.repeat(np.arange(len(counts)), counts)
        self._starts = stretch * (np.arange(len(self._symbols)) - np.repeat(counts.cumsum() - counts, counts))

    def batch_for(self, most: int) -> int:
        """No larger than it need be, but one of few sizes, as each is traced anew."""
        return min(most, 2 ** max(len(self._starts) - 1, 15).bit_length())

    def steps_per_epoch(self, size: int) -> int:
        return -(-len(self._starts) // size)

    def batches(
        self, size: int, dropped_layers: Sequence[int], rng: np.random.Generator, *, exact: bool
    ) -> Iterator[MiniBatch]:
        """Epoch after epoch. The last batch of one is filled up with repeats, which have no weight if `exact`."""
        offsets = np.arange(self._window + self._stretch - 1)[:, None]
        scored = slice(self._window - 1, None)
        lengths = [*[len(offsets)] * (len(dropped_layers) - 1), self._stretch]
        shapes = [(length, size, units) for length, units in zip(lengths, dropped_layers, strict=False)]
        while True:
            order = rng.permutation(len(self._starts))
            for first in range(0, len(order), size):
                chosen = order.take(np.arange(first, first + size), mode="wrap")
                rows, symbols = self._starts[chosen] + offsets, self._symbols[chosen]
                counted = rows[scored] < self._labelled[symbols]
                if exact:
                    counted[:, len(order) - first :] = False
                places = np.minimum(rows, self._rows - 1) * self._symbol_count + symbols
                yield (
                    self._inputs.take(places, axis=0),
                    self._targets.take(places[scored].ravel(), axis=0),
                    (counted / counted.sum()).astype(np.float32).ravel(),
                    *(rng.integers(DRAWS, size=shape, dtype=np.uint16) for shape in shapes),
                )
