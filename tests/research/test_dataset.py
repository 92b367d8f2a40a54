from datetime import date

import numpy as np
import pytest

from bot.core.clock import Clock
from bot.core.errors import BadInput
from bot.market.market import Market
from bot.research.dataset import Selection, load_dataset
from tests.support import make_workspace, random_bars


def market_of(workspace):
    return Market(workspace, workspace.config(), Clock())


def test_a_configured_stock_without_prices_is_listed_but_one_asked_for_is_an_error(tmp_path):
    market = market_of(make_workspace(tmp_path, random_bars(), symbols=["AAA", "GONE"]))
    dataset = load_dataset(market, Selection(), [])
    assert dataset.symbols == ("AAA", "GONE")
    assert [note.partition(":")[0] for note in dataset.notes] == ["GONE"]
    for selection, input_symbols in [(Selection(("AAA", "GONE")), []), (Selection(), ["GONE"])]:
        with pytest.raises(BadInput, match="GONE"):
            load_dataset(market, selection, input_symbols)


def test_an_input_symbol_with_a_longer_history_does_not_widen_the_period(tmp_path):
    bars = random_bars(("AAA", "INDEX"))
    bars.close[: bars.row(date(2021, 3, 1)), 0] = bars.close[bars.row(date(2024, 6, 3)) + 1 :, 0] = np.nan
    dataset = load_dataset(market_of(make_workspace(tmp_path, bars)), Selection(("AAA",)), ["INDEX"])
    assert dataset.bars.symbols == ("AAA", "INDEX")
    assert (dataset.bars.dates[0].item(), dataset.bars.last_day) == (date(2021, 3, 1), date(2024, 6, 3))
