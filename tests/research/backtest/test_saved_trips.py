import json
from datetime import date

import pytest

from bot.core.errors import BadInput
from bot.core.workspace import Workspace
from bot.research.backtest import backtest, keep_trips, last_trips
from tests.support import make_workspace, paperbot, random_bars

TRIP = {
    "symbol": "AAA",
    "entry_date": "2024-01-03",
    "entry_price": 10.0,
    "exit_date": None,
    "exit_price": None,
    "days_held": 3,
    "bought": 100.0,
    "profit": 1.5,
}


def saved(*trips):
    return json.dumps({"momentum": trips}).encode()


UNUSABLE = {
    "empty": b"",
    "cut short": saved(TRIP)[:-9],
    "not text": b"\x80\x81\x82",
    "nested without end": b"[" * 100_000,
    "null": b"null",
    "a list": json.dumps([TRIP]).encode(),
    "no strategy": b"{}",
    "another layout": json.dumps({"version": 2, "trips": {"momentum": [TRIP]}}).encode(),
    "rows as lists": saved(list(TRIP.values())),
    "a field fewer": saved({key: value for key, value in TRIP.items() if key != "profit"}),
    "a field more": saved(TRIP | {"side": "short"}),
    "another type": saved(TRIP, TRIP | {"profit": "1.5"}),
}


def write(workspace, content):
    workspace.cache.mkdir(parents=True, exist_ok=True)
    (workspace.cache / "backtest-trips.json").write_bytes(content)


def test_each_strategys_trips_are_read_back_in_place_of_a_damaged_file(tmp_path):
    workspace = make_workspace(tmp_path, random_bars(), strategies={"momentum": {"top": 1, "lookback": 10}})
    write(workspace, b"{")
    assert "Run `paperbot backtest` first" in paperbot(workspace, "trades", "--backtest", status=2).stderr
    result = backtest(workspace, ["momentum", "buy_and_hold"], first=date(2024, 1, 2))
    keep_trips(workspace, result)
    expected = json.loads(json.dumps(result.trips, default=str))
    assert {trip["exit_date"] is None for trip in expected["momentum"]} == {True, False}
    assert last_trips(workspace, None) == expected["momentum"]
    assert last_trips(workspace, "buy_and_hold") == expected["buy_and_hold"]
    with pytest.raises(BadInput, match="Did you mean 'momentum'"):
        last_trips(workspace, "momentun")


@pytest.mark.parametrize("content", UNUSABLE.values(), ids=UNUSABLE)
def test_a_file_that_cannot_be_used_counts_as_no_backtest(tmp_path, content):
    workspace = Workspace(tmp_path)
    write(workspace, saved(TRIP))
    assert last_trips(workspace, None) == [TRIP]
    write(workspace, content)
    with pytest.raises(BadInput, match="no backtest yet"):
        last_trips(workspace, None)
