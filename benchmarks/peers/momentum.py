"""The momentum backtest in bt or vectorbt: equal weights in the 20 best over 60 days, traded a day later at 5 bp."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def prices_and_weights(folder, first, last):
    columns = {
        path.name: pd.read_csv(path, usecols=["Date", "Adj Close"], index_col="Date", parse_dates=True)["Adj Close"]
        for path in sorted(Path(folder).glob("*.csv*"))
    }
    prices = pd.DataFrame(columns)
    chosen = prices.pct_change(60).rank(axis=1, ascending=False, method="first") <= 20
    return prices[first:last], (chosen / 20)[first:last].shift(fill_value=0.0)


def with_bt(*arguments):
    import bt

    prices, weights = prices_and_weights(*arguments)
    strategy = bt.Strategy("momentum", [bt.algos.WeighTarget(weights.where(weights > 0)), bt.algos.Rebalance()])
    test = bt.Backtest(
        strategy,
        prices,
        initial_capital=100_000,
        commissions=lambda shares, price: abs(shares) * price * 5e-4,
        integer_positions=False,
        progress_bar=False,
    )
    started = time.perf_counter()
    test.run()
    return {"seconds": time.perf_counter() - started, "equity": test.strategy.values.iloc[-1]}


def with_vectorbt(*arguments):
    import vectorbt

    prices, weights = prices_and_weights(*arguments)
    shared = {"group_by": True, "cash_sharing": True, "call_seq": "auto", "init_cash": 100_000, "fees": 5e-4}
    portfolio = vectorbt.Portfolio.from_orders(prices, weights, size_type="targetpercent", freq="1D", **shared)
    return {"equity": portfolio.final_value()}


def equity_of_fills(path):
    import vectorbt

    given, spare = np.load(path), 1e7  # stands in for the dividends, which vectorbt cannot receive
    close, shares = pd.DataFrame(given["close"]), np.where(given["shares"] == 0, np.nan, given["shares"])
    shared = {"group_by": True, "cash_sharing": True, "init_cash": 100_000 + spare, "fees": 5e-4, "min_size": 0}
    portfolio = vectorbt.Portfolio.from_orders(close, shares, price=given["open"], **shared)
    dividends = (portfolio.asset_value(group_by=False).shift() * given["yields"]).sum(axis=1).cumsum()
    return (portfolio.value() - spare + dividends).tolist()


if __name__ == "__main__":
    print(json.dumps({"bt": with_bt, "vectorbt": with_vectorbt, "fills": equity_of_fills}[sys.argv[1]](*sys.argv[2:])))
