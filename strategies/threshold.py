from bot import Day, Strategy, Weights


class Threshold(Strategy):
    """Hold the stocks that a model expects to rise."""

    model: str = "gru"
    horizon: int = 5
    min_return: float = 0.001

    def decide(self, day: Day) -> Weights:
        forecast = day.forecast(self.model, self.horizon)
        return day.equal_weights(forecast.expected_return > self.min_return)
