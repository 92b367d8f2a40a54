from bot import Day, Strategy, Weights


class Direction(Strategy):
    """Buy when Naive Bayes finds a rise likelier than usual, and sell when it finds one less likely."""

    model: str = "naive_bayes"
    horizon: int = 1
    margin: float = 0.01  # within this of the usual share of up days, a symbol stays as it is

    def decide(self, day: Day) -> Weights:
        forecast = day.forecast(self.model, self.horizon)
        edge = forecast.p_up - forecast.base_rate
        keep = (day.weights > 0) & (edge > -self.margin)
        return day.equal_weights(keep | (edge > self.margin))
