"""The stacked recipe as people write it: a plain Keras `fit` loop, or PyTorch with one process per core.

    stacked.py keras|torch lstm|gru EPOCHS FIRST_DAY TRAIN_UNTIL LAST_DAY FILE...

Prints JSON: the Unix time at which training ended, and each file's forecasts of the closes after TRAIN_UNTIL.
"""

import json
import os
import sys
import time
from multiprocessing import get_context

import numpy as np
import pandas as pd

WINDOW, BATCH, LAYERS, DROPOUT = 60, 32, (50, 50, 50), 0.2
library, cell, epochs, first_day, train_until, last_day, *files = sys.argv[1:]


def read(path):
    """Training windows and targets, the windows that end on later days, and the way back to prices."""
    closes = pd.read_csv(path, index_col="Date")["Adj Close"][first_day:last_day]
    known = closes[:train_until]
    low, span = known.min(), known.max() - known.min()
    scaled = ((closes.to_numpy() - low) / span).astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(scaled, WINDOW)[..., None].copy()
    count = len(known) - WINDOW
    return windows[:count], scaled[WINDOW : len(known), None], windows[count + 1 :], (low, span)


def train_with_keras():
    import keras

    keras.utils.set_random_seed(0)
    models = []
    for path in files:
        model = keras.Sequential([keras.Input((WINDOW, 1))])
        for number, units in enumerate(LAYERS, 1):
            model.add(getattr(keras.layers, cell.upper())(units, return_sequences=number < len(LAYERS)))
            model.add(keras.layers.Dropout(DROPOUT))
        model.add(keras.layers.Dense(1))
        model.compile("adam", "mse")
        model.fit(*read(path)[:2], batch_size=BATCH, epochs=int(epochs), verbose=0)
        models.append(model)
    return time.time(), [np.asarray(model(read(path)[2])) for model, path in zip(models, files, strict=True)]


def train_one_with_torch(path):
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(files.index(path))
    inputs, targets, later = map(torch.from_numpy, read(path)[:3])
    body = getattr(torch.nn, cell.upper())(1, LAYERS[0], len(LAYERS), batch_first=True, dropout=DROPOUT)
    head = torch.nn.Sequential(torch.nn.Dropout(DROPOUT), torch.nn.Linear(LAYERS[-1], 1))
    model = torch.nn.ModuleList([body, head])
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(int(epochs)):
        for rows in torch.randperm(len(inputs)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(head(body(inputs[rows])[0][:, -1]), targets[rows]).backward()
            optimiser.step()
    ended = time.time()
    model.eval()
    return ended, head(body(later)[0][:, -1]).detach().numpy()


def train_with_torch():
    with get_context("spawn").Pool(min(os.cpu_count(), len(files))) as pool:
        times, outputs = zip(*pool.map(train_one_with_torch, files, chunksize=1), strict=True)
    return max(times), outputs


if __name__ == "__main__":
    ended, outputs = {"keras": train_with_keras, "torch": train_with_torch}[library]()
    scales = [read(path)[3] for path in files]
    closes = [(low + span * each[:, 0]).tolist() for each, (low, span) in zip(outputs, scales, strict=True)]
    print(json.dumps({"ended": ended, "forecasts": closes}))
