import numpy as np
from pydantic import PositiveInt

from bot import Day, Strategy, Weights


class TopK(Strategy):
    """Hold the best-ranked forecasts, replacing only a few a day."""

    model: str = "ensemble"
    horizon: int = 10
    top: PositiveInt = 20  # never more than half of the symbols
    replace: PositiveInt = 2

    def decide(self, day: Day) -> Weights:
        score = day.forecast(self.model, self.horizon).expected_return
        count = min(self.top, max(len(day.symbols) // 2, 1))
        best = day.top(score, count)
        if day.is_first:
            return day.equal_weights(best)
        held = (day.weights > 0) & day.tradable
        dropped = day.top(np.where(held & ~best, -score, np.nan), self.replace)
        kept = held & ~dropped
        added = day.top(np.where(held, np.nan, score), count - kept.sum())
        return day.equal_weights(kept | added)
