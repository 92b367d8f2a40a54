"""Forecasts and their outcomes as CSV. A month can have 100,000 rows, too many for `tables.to_csv` to be quick."""

from collections.abc import Iterable
from functools import lru_cache

from bot.core.arrays import Floats
from bot.review.text.tables import csv_cell, csv_lines
from bot.review.views.predictions import PredictionRows

_PRICE, _PROBABILITY = "%.10g", "%.6f"


def predictions_csv(groups: Iterable[PredictionRows]) -> str | None:
    """A symbol with neither a price nor a P(up) gets no line. None if that leaves no line at all."""
    written: dict[bytes, list[str]] = {}

    def shared_cells(prices: Floats) -> list[str]:
        """Real closes recur for each model and horizon, so each set of them is written out only once."""
        if (key := prices.astype(float).tobytes()) not in written:
            written[key] = _number_cells(prices, _PRICE)
        return written[key]

    lines = []
    for rows in groups:
        made_on = str(rows.made_on)
        forecast = ",".join([*_text_cells((rows.model, rows.model_id)), str(rows.horizon), str(rows.target_date)])
        columns = (
            _text_cells(rows.symbol),
            shared_cells(rows.last_close),
            _number_cells(rows.predicted_close, _PRICE),
            _number_cells(rows.p_up, _PROBABILITY),
            shared_cells(rows.realised_close),
        )
        lines += [
            f"{made_on},{symbol},{forecast},{close},{predicted},{p_up},{realised}\n"
            for symbol, close, predicted, p_up, realised in zip(*columns, strict=True)
            if predicted or p_up
        ]
    return csv_lines([PredictionRows._fields]) + "".join(lines) if lines else None


@lru_cache(maxsize=64)
def _text_cells(texts: tuple[str, ...]) -> list[str]:
    """Each text made safe, and quoted if it needs to be."""
    # The empty second field is cut off again. Without it the writer would put quotes around an empty text.
    return [line.removesuffix(",") for line in csv_lines([csv_cell(text), ""] for text in texts).splitlines()]


def _number_cells(values: Floats, pattern: str) -> list[str]:
    """NaN is left empty. One `%` over all the values is much faster than one for each."""
    joined = f"{pattern}," * len(values) % tuple(values.tolist())
    return joined.replace("nan", "").split(",")[:-1]
