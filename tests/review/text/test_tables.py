"""Figures stay whole, and text from outside stays text."""

import csv
import json
from datetime import date, datetime

import numpy as np
import pytest

from bot.cli.output import print_table, say
from bot.core.errors import BadInput
from bot.review.text.tables import to_csv


def test_json_has_null_for_nan_and_iso_dates(capsys):
    when = datetime.fromisoformat("2024-01-02T16:20:00-05:00")
    row = {"a": np.float32("nan"), "b": np.int64(3), "c": date(2024, 1, 2), "d": np.datetime64("2024-01-03"), "e": when}
    print_table([row], as_json=True)
    expected = {"a": None, "b": 3, "c": "2024-01-02", "d": "2024-01-03", "e": "2024-01-02T16:20:00-05:00"}
    assert json.loads(capsys.readouterr().out) == [expected]


def test_a_table_cuts_no_figure_however_narrow_the_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "10")
    print_table([{"name": "a", "equity": 123456789012.345}, {"name": "long name", "equity": -1.0, "late": 0.5}])
    assert capsys.readouterr().out.splitlines() == [
        "name                   equity    late",
        "a          123,456,789,012.35",
        "long name               -1.00  0.5000",
    ]


def test_json_and_csv_together_are_refused():
    with pytest.raises(BadInput, match="one of"):
        print_table([], as_json=True, as_csv=True)


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\n=1", "\x00=1"])
def test_a_spreadsheet_gets_no_formula_but_keeps_negative_numbers(text):
    [[cell, number]] = list(csv.reader(to_csv([{"note": text, "pnl": -1.5}]).splitlines()))[1:]
    assert cell.startswith("'")
    assert number == "-1.5"


def test_text_cannot_steer_the_terminal(capsys):
    text = "a\x1b[2J\x9b\r\nb\u202e"
    print_table([{"note": text}])
    say(text)
    assert capsys.readouterr().out == "note\na [2J b\na [2J b \n"
