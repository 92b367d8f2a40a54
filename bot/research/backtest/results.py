"""A backtest's figures and its page."""

from pathlib import Path
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.portfolio.round_trips import trip_summary
from bot.research.backtest import Backtest
from bot.review.html import charts, page
from bot.review.views.pnl_history import DAYS_A_YEAR, drawdowns, sharpe

FORMATS = {
    "final_equity": ",.0f",
    "cagr": "+.1%",
    "sharpe": ".2f",
    "sharpe_low": ".2f",
    "sharpe_high": ".2f",
    "max_drawdown": ".1%",
    "turnover": ".2f",
    "invested": ".0%",
    "win_rate": ".0%",
    "profit_factor": ".2f",
}
LEGEND = (
    "Sharpe takes cash to earn nothing; its low and high bound a 95% block-bootstrap interval. "
    "Turnover is how many times a year the book is replaced."
)
_BLOCK_DAYS = 21
_RESAMPLES = 2000


def figures(result: Backtest) -> list[dict[str, Any]]:
    """A row for each strategy, then one for the benchmark."""
    rows = []
    for name, replay in result.replays.items():
        traded = (replay.holdings.bought_value + replay.holdings.sold_value).sum(axis=1)[1:] / 2
        turnover = float((traded / replay.equity[:-1]).mean() * DAYS_A_YEAR)
        invested = float(1 - (replay.cash / replay.equity)[1:].mean())
        rows.append(_row(name, replay.equity, turnover, invested) | trip_summary(result.trips[name]))
    if result.benchmark_equity is not None:
        rows.append(_row(result.benchmark, result.benchmark_equity, 0.0, 1.0) | trip_summary([]))
    return rows


def _returns(equity: Floats) -> Floats:
    return equity[1:] / equity[:-1] - 1


def sharpe_interval(returns: Floats) -> tuple[float | None, float | None]:
    """From month-long blocks drawn around a circle, which keep the clustering of volatility."""
    if len(returns) < 3 * _BLOCK_DAYS or not returns.std():
        return None, None
    wrapped = np.concatenate([returns, returns[: _BLOCK_DAYS - 1]])
    block = np.full(_BLOCK_DAYS, 1 / _BLOCK_DAYS)
    drawn = np.random.default_rng(0).integers(len(returns), size=(_RESAMPLES, len(returns) // _BLOCK_DAYS))
    mean, square = (np.convolve(wrapped**power, block, "valid")[drawn].mean(axis=1) for power in (1, 2))
    ordered = np.sort(mean / np.sqrt(np.maximum(square - mean**2, 1e-18)) * np.sqrt(DAYS_A_YEAR))
    return float(ordered[_RESAMPLES // 40]), float(ordered[-_RESAMPLES // 40 - 1])


def write_backtest_page(path: Path, result: Backtest, rows: list[dict[str, Any]]) -> None:
    equity = {name: replay.equity for name, replay in result.replays.items()}
    benchmark = {} if result.benchmark_equity is None else {result.benchmark: result.benchmark_equity}

    def falls(curves: dict[str, Floats]) -> dict[str, Floats]:
        return {name: np.append(0, -drawdowns(_returns(curve))) for name, curve in curves.items()}

    page.write_page(
        path,
        "Backtest",
        f"{result.dates[0]} to {result.dates[-1]}, filled at the next open, with costs and dividends",
        page.section("Results", page.table(rows, FORMATS), page.note(LEGEND), page.bullets(result.notes)),
        page.section(
            "Day by day",
            charts.lines("Equity", result.dates, equity, y_format=",.0f", reference=benchmark, log=True),
            charts.lines("Drawdown", result.dates, falls(equity), y_format=".0%", reference=falls(benchmark)),
        ),
    )


def _row(name: str, equity: Floats, turnover: float, invested: float) -> dict[str, Any]:
    returns = _returns(equity)
    low, high = sharpe_interval(returns)
    return {
        "strategy": name,
        "final_equity": float(equity[-1]),
        "cagr": float((equity[-1] / equity[0]) ** (DAYS_A_YEAR / len(returns)) - 1),
        "sharpe": sharpe(returns),
        "sharpe_low": low,
        "sharpe_high": high,
        "max_drawdown": float(drawdowns(returns).max()),
        "turnover": turnover,
        "invested": invested,
    }
