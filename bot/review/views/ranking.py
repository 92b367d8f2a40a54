"""Books against each other and the benchmark, on the days that all of them traded."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.scoring.intervals import days_needed, ratio
from bot.review.text.tables import RETURN, SHARE, Row, plural
from bot.review.views.pnl_history import PnlHistory, compounded, drawdowns, sharpe

FORMATS = {"return": RETURN, "gap_to_leader": "z.2%", "sharpe": "z.2f", "max_drawdown": SHARE, "invested": ".0%"}


def gap_reading(first: Floats, second: Floats) -> str:
    """Whether two runs of daily returns differ by more than chance would have them."""
    differences = np.log1p(first) - np.log1p(second)
    if len(differences) < days_needed(1):
        return "too early to tell"
    if np.abs(differences).max() < 1e-9:
        return "the same"
    gap = ratio(differences, np.ones(len(differences)), 1)
    return "beyond noise" if gap.above(0) or gap.below(0) else "within noise"


def ranking_rows(books: Sequence[PnlHistory], benchmark: str) -> list[Row]:
    """Best first. Empty until the books have a day in common."""
    traded = [book.days[~book["opening"]] for book in books]
    if not books or not len(common := reduce(np.intersect1d, traded)):
        return []
    shared = [book.rows(np.isin(book.days, common)) for book in books]
    runs = [(book.name, book["strategy"][-1], book["pnl_pct"], float(book["invested"].mean())) for book in shared]
    if (market := shared[0].benchmark_returns()) is not None:
        runs.append((f"{benchmark} (benchmark)", None, market, 1.0))
    runs.sort(key=lambda run: -compounded(run[2]))
    best = runs[0][2]
    return [
        {
            "book": name,
            "strategy": strategy,
            "rank": place,
            "days": len(common),
            "return": compounded(returns),
            "gap_to_leader": compounded(returns) - compounded(best),
            "verdict": gap_reading(returns, best) if place > 1 else "leader",
            "sharpe": sharpe(returns) if len(returns) >= days_needed(1) else None,
            "max_drawdown": float(drawdowns(returns).max()),
            "invested": invested,
        }
        for place, (name, strategy, returns, invested) in enumerate(runs, start=1)
    ]


def ranking_verdict(rows: Sequence[Row]) -> str:
    if len(rows) == 1:
        return f"There is no other book, and no benchmark with bars, to rank {rows[0]['book']} against."
    leads = f"{rows[0]['book']} leads over {plural(rows[0]['days'], 'common day')}"
    readings = {row["verdict"] for row in rows[1:]} - {"the same"}
    if "too early to tell" in readings:
        return f"{leads}, which is too few to tell from noise: that takes at least {days_needed(1)}."
    if beaten := [row["book"] for row in rows if row["verdict"] == "beyond noise"]:
        rest = "; the other gaps are within noise" * ("within noise" in readings)
        return f"{leads}, and its gap to {', '.join(beaten)} is beyond noise{rest}."
    return f"{leads}, but every gap to it is within noise."
