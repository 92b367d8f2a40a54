import numpy as np

from bot import Day, Strategy, Weights


class RiskWeighted(Strategy):
    """Hold more of what is forecast to be calm, and less of everything when risk is above its usual level."""

    model: str = "ensemble"
    horizon: int = 10
    usual_days: int = 750  # how far back "usual" looks
    speed: float = 0.2  # the share of the way to the ideal weights that each day goes

    def decide(self, day: Day) -> Weights:
        variance = day.forecast(self.model, self.horizon).risk ** 2 / self.horizon
        calm = np.nan_to_num(1 / variance)
        usual = np.nansum(day.tradable / day.volatility(self.usual_days) ** 2)
        ideal = calm / max(calm.sum(), usual, 1e-9)
        return ideal if day.is_first else day.weights + self.speed * (ideal - day.weights)
