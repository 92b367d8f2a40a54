"""Yahoo's chart API on loopback, for the real yfinance: `with FakeYahoo(bars) as yahoo`, and data.url = yahoo.url."""

import pandas as pd

from tests.fakes.vendor import Vendor

ZONE = "America/New_York"


class FakeYahoo(Vendor):
    """`canned` maps a symbol to a whole recorded answer. `requests` has (symbol, first day) of each call for bars."""

    def __init__(self, bars=None):
        super().__init__(bars)
        self.canned = {}

    def answer(self, path, query, headers):
        if path.endswith("/getcrumb"):
            return 200, "crumb"
        if "/chart/" not in path:
            return 404, "{}"
        symbol = path.rpartition("/")[2]
        start = pd.Timestamp(int(query.get("period1", 0)), unit="s", tz=ZONE).tz_localize(None)
        if "period1" in query:
            self.requests.append((symbol, start.date()))
        if failure := self.failure(symbol):
            return failure
        if symbol in self.canned:
            return 200, self.canned[symbol]
        if symbol not in self.frames:
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            return 404, {"chart": {"result": None, "error": error}}
        return 200, {"chart": {"error": None, "result": [chart(self.frames[symbol].loc[start:])]}}


def chart(frame):
    meta = {"currency": "USD", "instrumentType": "EQUITY", "exchangeTimezoneName": ZONE}
    if frame.empty:
        return {"meta": meta, "indicators": {"quote": [{}]}}
    stamps = (frame.index + pd.Timedelta("9h30min")).tz_localize(ZONE).as_unit("s").asi8.tolist()
    column = frame.astype(object).where(frame.notna(), None).to_dict("list")
    events = {
        "splits": {
            str(stamp): {"date": stamp, "numerator": ratio, "denominator": 1}
            for stamp, ratio in zip(stamps, column["split"], strict=True)
            if ratio
        },
        "dividends": {
            str(stamp): {"date": stamp, "amount": amount}
            for stamp, amount in zip(stamps, column["dividend"], strict=True)
            if amount
        },
    }
    quote = {name: column[name] for name in ("open", "high", "low", "close", "volume")}
    return {
        "meta": meta,
        "timestamp": stamps,
        "events": {kind: found for kind, found in events.items() if found},
        "indicators": {"quote": [quote], "adjclose": [{"adjclose": column["adj_close"]}]},
    }
