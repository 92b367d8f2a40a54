import numpy as np

from bot import Day, Strategy, Weights


class Consensus(Strategy):
    """Weigh each symbol by the three models' expected return over its risk; hold none that they all expect to fall."""

    horizon: int = 10
    usual_days: int = 750
    speed: float = 0.2

    def decide(self, day: Day) -> Weights:
        combined = day.forecast("ensemble", self.horizon)
        views = [day.forecast(model, self.horizon).expected_return for model in ("lstm", "gru", "naive_bayes")]
        appeal = np.nan_to_num(combined.expected_return.clip(min=0) / combined.risk**2)
        ideal = appeal / max(appeal.sum(), 1e-9)
        weights = ideal if day.is_first else day.weights + self.speed * (ideal - day.weights)
        return np.where(np.max(views, axis=0) < 0, 0.0, weights)
