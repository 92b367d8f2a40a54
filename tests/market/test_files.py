"""A folder of files as the source, and the store behind it."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from bot.core.errors import BadInput, BotError
from bot.market import bar_store
from bot.market.bars import FIELDS
from tests.market.helpers import data, evening, half_year, market_on, stored_files, until
from tests.support import make_workspace, write_prices

BARS, BOTH = half_year(), ("AAA", "BBB")


def scaled(bars, factor):
    return replace(bars, **{name: getattr(bars, name) * factor for name in FIELDS[:5]})


def refreshed(workspace, day="2024-06-28"):
    market = market_on(workspace, day)
    return market.refresh(BOTH), market.load(BOTH)


@pytest.fixture
def workspace(tmp_path):
    return make_workspace(tmp_path, BARS)


def test_what_is_loaded_is_what_the_files_hold(workspace):
    problems, bars = refreshed(workspace)
    assert problems == {}
    for name in ("dates", *FIELDS):
        assert np.array_equal(getattr(bars, name), getattr(BARS, name), equal_nan=True)


def test_unchanged_files_are_read_once_and_handed_out_day_by_day(workspace):
    assert refreshed(workspace, "2024-03-01")[1].last_day == date(2024, 3, 1)
    written = {path: path.stat().st_mtime_ns for path in stored_files(workspace)}
    assert refreshed(workspace, "2024-03-05")[1].last_day == date(2024, 3, 5)
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_loading_gives_every_trading_day_asked_for_and_nan_where_there_is_no_bar(workspace):
    refreshed(workspace)
    market = market_on(workspace, "2024-07-02")
    bars = market.load(["NONE", "BBB"], since=date(2024, 6, 27), until=date(2030, 1, 1))
    assert bars.dates.astype(str).tolist() == ["2024-06-27", "2024-06-28", "2024-07-01", "2024-07-02"]
    assert np.isfinite(bars.close).tolist() == [[False, True]] * 2 + [[False, False]] * 2
    assert market.load(["NONE"]).close.shape == (0, 1)
    assert market_on(workspace, "2023-01-03").load(BOTH).close.shape == (0, 2)


def test_a_file_may_grow_be_rescaled_or_vanish(workspace):
    folder = workspace.root / "prices"
    write_prices(folder, until(BARS, "2024-06-26"))
    refreshed(workspace, "2024-06-26")
    write_prices(folder, scaled(until(BARS, "2024-06-27"), 0.25))
    assert refreshed(workspace, "2024-06-27")[1].close == pytest.approx(BARS.close[:-1] / 4)
    (folder / "AAA.csv").unlink()
    problems, bars = refreshed(workspace)
    assert "no AAA.csv" in problems["AAA"]
    assert bars.close == pytest.approx(BARS.close[:-1] / 4)


@pytest.mark.parametrize("keep", [0, 0.5])
def test_a_file_cut_short_loses_no_stored_bar(workspace, keep):
    refreshed(workspace)
    path = workspace.root / "prices" / "AAA.csv"
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * keep)])
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)


@pytest.mark.parametrize("factor", [100, np.where(np.arange(124) < 60, 2, 1)[:, None]])
def test_a_rewrite_with_false_prices_is_refused_until_the_stored_copy_is_removed(workspace, factor):
    refreshed(workspace)
    write_prices(workspace.root / "prices", scaled(BARS, factor))
    for _ in range(2):
        problems, bars = refreshed(workspace)
        assert "paperbot data remove AAA" in problems["AAA"]
        assert np.array_equal(bars.close, BARS.close)
    data(workspace, "remove", "AAA")
    assert refreshed(workspace)[1].close[0] == pytest.approx([scaled(BARS, factor).close[0, 0], BARS.close[0, 1]])


def test_one_bar_that_goes_bad_in_a_rewrite_does_not_freeze_the_symbol(workspace):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    write_prices(workspace.root / "prices", scaled(BARS, np.where(np.arange(124) == 30, 10, 1)[:, None]))
    problems, bars = refreshed(workspace)
    assert problems == {}
    assert np.array_equal(bars.close, BARS.close)


def test_a_last_bar_that_is_corrected_to_a_crash_does_not_freeze_the_symbol(workspace):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    crashed = scaled(BARS, np.where(np.arange(124) >= 122, 0.7, 1)[:, None])
    write_prices(workspace.root / "prices", crashed)
    problems, bars = refreshed(workspace)
    assert problems == {}
    assert bars.close == pytest.approx(crashed.close)


@pytest.mark.parametrize(("rows", "is_refused"), [([122], False), ([122, 123], True)])
def test_a_last_bar_that_goes_bad_keeps_its_stored_copy(workspace, rows, is_refused):
    write_prices(workspace.root / "prices", until(BARS, "2024-06-27"))
    refreshed(workspace, "2024-06-27")
    write_prices(workspace.root / "prices", scaled(BARS, np.where(np.isin(np.arange(124), rows), 0.25, 1)[:, None]))
    problems, bars = refreshed(workspace)
    assert bool(problems) == is_refused
    assert np.array_equal(bars.close, BARS.close[: 124 - is_refused])


@pytest.mark.parametrize("column", ["Split", "Adj Close"])
@pytest.mark.parametrize("window", [3, 124])
def test_a_file_of_prices_as_traded_may_grow_through_a_split(workspace, column, window):
    basis = np.where(np.arange(124) < 121, 4, 1)
    extra = np.where(np.arange(124) == 121, 4, 1) if column == "Split" else BARS.close[:, 0]
    frame = pd.DataFrame({"Date": BARS.dates, "Close": BARS.close[:, 0] * basis, column: extra})
    for row in range(119, 124):
        frame[: row + 1].tail(124 if row == 119 else window).to_csv(workspace.root / "prices" / "AAA.csv")
        problems, bars = refreshed(workspace, str(BARS.dates[row]))
        assert problems == {}
        assert bars.close[:, 0] == pytest.approx(BARS.close[: row + 1, 0] * basis[row])


def test_a_row_saved_before_the_close_is_never_taken_for_the_day_s_bar(workspace):
    noon = evening("2024-06-28", "12:00").timestamp()
    os.utime(workspace.root / "prices" / "AAA.csv", (noon, noon))
    problems, bars = refreshed(workspace)
    assert "unfinished" in problems["AAA"]
    assert np.isfinite(bars.close[-1]).tolist() == [False, True]


def test_a_folder_s_symbols_come_from_names_and_contents(workspace):
    folder = workspace.root / "prices"
    (folder / "notes.txt").write_text("Downloaded on Monday")
    (folder / "EMPTY.csv").write_text("")
    (folder / "brk-b.CSV").write_text("Date;Close\n28.06.2024;406,8\n")
    (folder / "export.csv").write_text("Symbol,Date,Close\nKO,2024-06-28,63.65\nPEP,2024-06-28,164.93\n")
    market = market_on(workspace, "2024-06-28")
    assert market.symbols() == ("AAA", "BBB", "BRK.B", "EMPTY", "KO", "PEP")
    assert list(market.refresh(market.symbols(), market.symbols())) == ["EMPTY"]
    bars = market.load(["BRK.B", "KO", "PEP"])
    assert bars.close.tolist() == bars.open.tolist() == bars.high.tolist() == [[406.8, 63.65, 164.93]]
    assert [row["symbol"] for row in data(workspace, "check", status=1)] == ["EMPTY"]


def test_two_files_for_one_symbol_are_not_chosen_between(workspace):
    pd.read_csv(workspace.root / "prices" / "BBB.csv").to_csv(workspace.root / "prices" / "AAA.csv.gz")
    assert "both hold AAA" in refreshed(workspace)[0]["AAA"]


def test_a_misspelt_symbol_gets_the_nearest_and_stores_nothing(workspace):
    with pytest.raises(BadInput, match=r"no AAAA\.csv.*Did you mean 'AAA'"):
        market_on(workspace, "2024-06-28").refresh(["BBB", "AAAA"], ["BBB", "AAAA"])
    assert stored_files(workspace) == {}


def test_ambiguous_files_are_settled_in_the_config(tmp_path):
    (tmp_path / "prices").mkdir()
    (tmp_path / "prices" / "AAA.csv").write_text("Date,Close\n01/02/2024,10\n01/03/2024,11\n")
    with pytest.raises(BadInput, match=re.escape('dates = "day-first" under [data]')):
        data(make_workspace(tmp_path), "refresh")
    for order, first in (("day-first", "2024-02-01"), ("month-first", "2024-01-02")):
        (row,) = data(make_workspace(tmp_path, data={"source": "files", "dates": order}), "refresh")
        assert (row["first"], row["bars"]) == (first, 2)


@pytest.mark.parametrize("place", [0.3, 0.97])
def test_a_damaged_stored_file_is_fetched_again(workspace, place):
    refreshed(workspace)
    for path, content in stored_files(workspace).items():
        at = int(len(content) * place)
        path.write_bytes(content[:at] + b"\xff" * 8 + content[at + 8 :])
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)


def test_bars_from_a_newer_version_are_not_overwritten(workspace, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(bar_store, "FORMAT", bar_store.FORMAT + 1)
        refreshed(workspace)
    with pytest.raises(BotError, match="newer paperbot"):
        refreshed(workspace)


def test_refreshes_side_by_side_always_see_whole_files(workspace):
    def touch_and_refresh(_):
        (workspace.root / "prices" / "AAA.csv").touch()
        return refreshed(workspace)

    with ThreadPoolExecutor(4) as pool:
        for problems, bars in pool.map(touch_and_refresh, range(20)):
            assert problems == {}
            assert np.array_equal(bars.close, BARS.close)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "There is no folder"),
        ({"data": {"source": "yahoo"}}, "lists no symbols"),
        ({"symbols": ["AAPL", "PTT.BK"]}, "AAPL and PTT.BK trade on different exchanges"),
        ({"symbols": ["VOD.L"]}, 'Set calendar = "XLON"'),
        ({"symbols": ["PTT"], "data": {"source": "yahoo", "calendar": "XBKK"}}, "add the exchange's suffix"),
        ({"symbols": ["PTT.BK"], "data": {"source": "alpaca"}}, "Alpaca has US stocks and funds only, not PTT.BK"),
        ({"symbols": ["7203.T"], "broker": {"kind": "alpaca"}}, "Alpaca has US stocks and funds only, not 7203.T"),
    ],
)
def test_symbols_that_cannot_share_the_workspace_are_refused(tmp_path, config, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        market_on(make_workspace(tmp_path, **config), "2024-06-28").symbols()


def test_a_day_that_comes_twice_in_a_rewrite_keeps_its_stored_bar(workspace):
    refreshed(workspace)
    with (workspace.root / "prices" / "AAA.csv").open("a") as file:
        file.write("2024-03-01,9,9,9,9,9,9\n")
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)
