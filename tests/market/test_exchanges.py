import re

import pytest

from bot.core.errors import BadInput
from tests.market.helpers import market_on
from tests.support import make_workspace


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
