"""logs/predictions."""

import csv
from datetime import date

import numpy as np
import pytest

from bot.ledger.ledger import open_ledger
from bot.review.text.predictions_csv import predictions_csv
from bot.review.views.predictions import PredictionRows
from tests.review.helpers import BARS, LAST, read_csv


def test_each_prediction_stands_beside_its_outcome_once_that_is_known(traded):
    lines = [line for path in sorted((traded.logs / "predictions").iterdir()) for line in read_csv(path)]
    assert {line["model"] for line in lines} == {"lstm", "gru", "naive_bayes", "ensemble"}
    assert len(lines) == 45 * 6 * 4 * 3
    for line in lines:
        row, column = BARS.row(date.fromisoformat(line["made_on"])), BARS.symbols.index(line["symbol"])
        target = row + int(line["horizon"])
        assert float(line["last_close"]) == BARS.close[row, column]
        assert (line["predicted_close"] == "") == (line["model"] == "naive_bayes")
        if target < len(BARS.dates):
            assert line["target_date"] == str(BARS.dates[target])
            assert float(line["realised_close"]) == BARS.close[target, column]
        else:
            assert line["realised_close"] == ""
    with open_ledger(traded) as ledger:
        expected = ledger.forecasts.batches(LAST, LAST, "ensemble")[0].arrays["expected_return"][-1, 9]
    assert float(lines[-1]["predicted_close"]) == pytest.approx(BARS.close[-1, -1] * np.exp(expected))


def test_names_stay_text_and_unknown_figures_stay_empty():
    known, unknown = np.array([1.5, np.nan]), np.full(2, np.nan)
    group = PredictionRows(LAST, ('=A,"B', "C"), "@nan", "", 1, LAST, known, known, unknown, unknown)
    _, line = csv.reader(predictions_csv([group]).splitlines())
    assert line == [str(LAST), "'=A,\"B", "'@nan", "", "1", str(LAST), "1.5", "1.5", "", ""]
    assert predictions_csv([group._replace(predicted_close=unknown)]) is None
