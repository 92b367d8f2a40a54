"""The CSV file of `paperbot evaluate --out`: forecasts of the close at SCORED_HORIZONS, to score with other tools."""

import io
from pathlib import Path

import numpy as np

from bot.core.files import write_atomically
from bot.forecast.forecasts import LEVELS, SCORED_HORIZONS
from bot.research.evaluation.evaluate import Evaluation

_FIGURES = ("expected_return", "p_up", *(f"q{round(100 * level):02d}" for level in LEVELS))
_HEADER = ("made_on", "symbol", "model", "horizon", *_FIGURES)


def write_forecasts(path: Path, evaluation: Evaluation) -> None:
    """Write a row per model, day, symbol and scored horizon. A figure that a model does not forecast is empty."""
    import pyarrow
    import pyarrow.csv

    content = io.BytesIO()
    content.write(",".join(_HEADER).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    horizons = np.array(SCORED_HORIZONS)
    for model, forecasts in evaluation.forecasts.items():
        arrays = (forecasts.expected_return[..., None], forecasts.p_up[..., None], forecasts.quantiles)
        # Shaped (day, symbol, scored horizon, _FIGURES).
        figures = np.concatenate([array[:, :, horizons - 1] for array in arrays], axis=-1)
        day_index, symbol_index, horizon_index = np.isfinite(figures).any(axis=-1).nonzero()
        columns = {
            "made_on": forecasts.dates[day_index],
            "symbol": np.array(forecasts.symbols)[symbol_index],
            "model": np.full(len(day_index), model),
            "horizon": horizons[horizon_index],
        }
        for figure, values in zip(_FIGURES, figures[day_index, symbol_index, horizon_index].T, strict=True):
            columns[figure] = pyarrow.array(values, mask=np.isnan(values))
        pyarrow.csv.write_csv(pyarrow.table(columns), content, options)
    write_atomically(path, content.getvalue())
