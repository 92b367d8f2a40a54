"""neuralforecast's LSTM with its defaults, forecasting the quantiles of the next 10 daily log returns.

    neuralforecast_lstm.py STEPS TRAIN_UNTIL DAY,DAY,... FILE...

Prints JSON: the Unix time at which training ended, and next-day quantiles as (day, file, level).
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from neuralforecast import NeuralForecast
from neuralforecast.losses.pytorch import MQLoss
from neuralforecast.models import LSTM

LEVELS = [0.05, 0.10, 0.25, 0.50, 0.75, 0.90, 0.95]
steps, train_until, days, *files = sys.argv[1:]


def read(number, path):
    returns = np.log(pd.read_csv(path, index_col="Date")["Adj Close"]).diff().dropna()
    return pd.DataFrame({"unique_id": number, "ds": range(len(returns)), "y": returns})


def until(day):
    return table[table.index <= day].reset_index(drop=True)


table = pd.concat(read(*each) for each in enumerate(files))
quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
model = NeuralForecast([LSTM(h=10, loss=MQLoss(quantiles=LEVELS), max_steps=int(steps), **quiet)], freq=1)
model.fit(until(train_until))
ended = time.time()
next_days = (model.predict(until(day)).groupby("unique_id").head(1) for day in days.split(","))
quantiles = [np.sort(each.filter(like="LSTM").to_numpy()).tolist() for each in next_days]
print(json.dumps({"ended": ended, "forecasts": quantiles}))
