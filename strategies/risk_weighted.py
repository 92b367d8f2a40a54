import numpy as np

from bot import Day, Strategy, Weights


class RiskWeighted(Strategy):
    """Hold more of what is forecast to be calm, and less of everything when risk is above its usual level."""

    model: str = "ensemble"
    horizon: int = 5
    invested: float = 0.7  # when risk is at its usual level; more when it is lower, less when higher
    usual_days: int = 375  # how far back "usual" looks
    tolerance: float = 0.3  # a holding within this share of its ideal is left alone

    def decide(self, day: Day) -> Weights:
        variance = day.forecast(self.model, self.horizon).risk ** 2 / self.horizon
        appeal = np.where(day.tradable, 1 / variance, 0)
        calm = np.nanmedian(day.volatility(self.usual_days) ** 2 / variance)
        ideal = min(1, self.invested * calm) * appeal / (appeal.sum() or 1)
        return ideal if day.is_first else day.weights.clip(ideal * (1 - self.tolerance), ideal * (1 + self.tolerance))
