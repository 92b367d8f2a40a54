"""Array types, and named arrays as bytes without pickle."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Dates = NDArray[np.datetime64]


def pack(arrays: Mapping[str, Any]) -> bytes:
    """Named arrays as a compressed `.npz`."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> Mapping[str, NDArray[Any]]:
    """The arrays that `pack` wrote. Each is decoded when it is looked up."""
    arrays: Mapping[str, NDArray[Any]] = np.load(io.BytesIO(content), allow_pickle=False)
    return arrays


def reorder(
    values: NDArray[Any], have: Sequence[str], want: Sequence[str], fill: float = np.nan, axis: int = 0
) -> NDArray[Any]:
    """`values`, whose `axis` holds the symbols `have`, rearranged to hold `want`. A symbol it lacks gets `fill`."""
    if tuple(have) == tuple(want):
        return values
    position = {symbol: index for index, symbol in enumerate(have)}
    indices = np.array([position.get(symbol, -1) for symbol in want], dtype=int)
    if not have:
        return np.full((*values.shape[:axis], len(want), *values.shape[axis + 1 :]), fill, values.dtype)
    taken = values[(slice(None),) * axis + (indices,)]
    taken.swapaxes(0, axis)[indices < 0] = fill
    return np.ascontiguousarray(taken)


def fill_forward(values: Floats) -> Floats:
    """A (day, symbol) array with each NaN replaced by the last value above it. One without NaN is not copied."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    own_row = np.arange(len(values))[:, None]
    last_known_row = np.maximum.accumulate(np.where(missing, 0, own_row), axis=0)
    return np.take_along_axis(values, last_known_row, axis=0)
