from pydantic import PositiveInt

from bot import Day, Strategy, Weights


class Momentum(Strategy):
    """Hold equal weights in the symbols that have risen most. Uses no model."""

    lookback: PositiveInt = 60
    top: PositiveInt = 20

    def decide(self, day: Day) -> Weights:
        return day.equal_weights(day.top(day.change(self.lookback), self.top))
