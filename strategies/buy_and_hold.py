import numpy as np

from bot import Day, Strategy, Weights


class BuyAndHold(Strategy):
    """Buy equal amounts once, and never rebalance."""

    def decide(self, day: Day) -> Weights:
        listed = np.isfinite(day.history(5)).any(axis=0)  # a symbol whose bar is late keeps its share
        share = 1 / max(int(listed.sum()), 1)
        if day.is_first:
            return np.where(listed, share, 0.0)
        # What could not be bought then is bought later, if the cash covers half its share or more.
        lacking = listed & (day.weights == 0)
        each = min(share, (1 - day.weights.sum()) / max(int(lacking.sum()), 1))
        return np.where(lacking & (each > share / 2), each, day.weights)
