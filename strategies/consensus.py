import numpy as np

from bot import Day, Strategy, Weights


class Consensus(Strategy):
    """Hold more where the three models expect more and risk less, and none where they all expect a fall."""

    horizon: int = 5
    invested: float = 0.7  # when risk is at its usual level; more when it is lower, less when higher
    usual_days: int = 375  # how far back "usual" looks
    tolerance: float = 0.3  # a holding within this share of its ideal is left alone

    def decide(self, day: Day) -> Weights:
        combined = day.forecast("ensemble", self.horizon)
        views = [day.forecast(model, self.horizon).expected_return for model in ("lstm", "gru", "naive_bayes")]
        agreed_fall = np.max(views, axis=0) < 0
        variance = combined.risk**2 / self.horizon

        # Direction is barely forecastable, so it moves a weight by half at most.
        lean = 1 + 0.5 * np.tanh(10 * combined.expected_return / combined.risk)
        appeal = np.where(day.tradable & ~agreed_fall, lean / variance, 0)
        calm = np.nanmedian(day.volatility(self.usual_days) ** 2 / variance)
        ideal = min(1, self.invested * calm) * appeal / (appeal.sum() or 1)
        return ideal if day.is_first else day.weights.clip(ideal * (1 - self.tolerance), ideal * (1 + self.tolerance))
