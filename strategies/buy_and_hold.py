from bot import Day, Strategy, Weights


class BuyAndHold(Strategy):
    """Buy equal amounts once, and never rebalance."""

    def decide(self, day: Day) -> Weights:
        if day.is_first or not day.weights.any():
            return day.equal_weights()
        return day.weights
