"""What tuning.py compares paperbot with: the greedy search as a plain Keras loop, training each candidate anew.

It reads its task as JSON from its one argument, and prints its result as JSON. A candidate is never trained twice.
"""

import json
import sys
from functools import cache

import keras
import numpy as np
import pandas as pd

task = json.loads(sys.argv[1])
horizon = task["horizon"]

prices = pd.read_csv(task["file"], index_col="Date", parse_dates=True).loc[task["from"] : task["until"]]
adjusted = prices[["Open", "High", "Low", "Close"]].mul(prices["Adj Close"] / prices["Close"], axis=0)
table = adjusted.assign(Volume=prices["Volume"]).to_numpy()
CLOSE = 3  # its column
close = table[:, CLOSE]
first_validation_row = len(table) - int(task["validation"] * len(table))
training_rows = first_validation_row - horizon  # with a gap of one horizon, as in paperbot's folds
low, span = table[:training_rows].min(axis=0), np.ptp(table[:training_rows], axis=0)
scaled = ((table - low) / span).astype("float32")


def samples(days: range, window: int) -> tuple[np.ndarray, np.ndarray]:
    """For each day, the `window` rows that end on it, and the next `horizon` closes."""
    inputs = np.stack([scaled[day - window + 1 : day + 1] for day in days])
    return inputs, np.stack([scaled[day + 1 : day + 1 + horizon, CLOSE] for day in days])


@cache
def validation_error(units: int, dropout: float, window: int, batch: int, epochs: int, seed: int = 0) -> float:
    """The mean squared error of the log return in percent, as `paperbot tune` measures it."""
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.LSTM(units), keras.layers.Dropout(dropout), keras.layers.Dense(horizon)]
    model = keras.Sequential([keras.Input((window, scaled.shape[1])), *layers])
    model.compile(optimizer="adam", loss="mse")
    model.fit(*samples(range(window - 1, training_rows - horizon), window), batch_size=batch, epochs=epochs, verbose=0)
    days = range(first_validation_row, len(table) - 1)
    windows = np.stack([scaled[day - window + 1 : day + 1] for day in days])
    forecasts = low[CLOSE] + span[CLOSE] * model.predict(windows, verbose=0)
    outcomes = np.stack([np.append(close, [np.nan] * horizon)[day + 1 : day + 1 + horizon] for day in days])
    return float(np.nanmean((100 * np.log(forecasts / outcomes)) ** 2))


def greedy(space: dict[str, list[float]]) -> dict[str, float]:
    """From every setting at its lowest, make the one change that helps most, until none does."""
    current = {key: values[0] for key, values in space.items()}
    while True:
        candidates = [current, *(current | {key: value} for key, values in space.items() for value in values)]
        best = min(candidates, key=lambda candidate: validation_error(**candidate))
        if best == current:
            return best
        current = best


if "space" in task:
    winner = greedy(task["space"])
    print(json.dumps({"winner": winner, "fits": validation_error.cache_info().currsize}))
else:
    print(json.dumps([validation_error(**task["settings"], seed=seed) for seed in task["seeds"]]))
