"""What every kind of model does: learn arrays from bars, and forecast from those arrays."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from bot.core.settings import Settings
from bot.forecast.forecasts import MAX_HORIZON, Forecasts
from bot.market.bars import Bars

Fitted = Mapping[str, NDArray[Any]]
LEAST_SAMPLES = 60  # days that a symbol must have to learn from, beyond a model's window and horizon


class Sharing(Settings):
    """The settings that decide which bars each fit gets."""

    scope: Literal["pooled", "group", "symbol"] = "pooled"
    holdout: float = Field(default=0, ge=0, le=0.5)


class Estimator(Sharing):
    """`bars` holds the symbols to forecast; `related` holds `extra_symbols` on the same days."""

    horizon: int = Field(default=MAX_HORIZON, ge=1, le=MAX_HORIZON)

    @property
    def extra_symbols(self) -> tuple[str, ...]:
        return ()

    @property
    def warm_up(self) -> int:
        """Bars that must come before the one forecast from."""
        return 20

    @abstractmethod
    def learn(self, bars: Bars, related: Bars) -> Fitted: ...

    def learn_in_stages(self, bars: Bars, related: Bars, stages: Sequence[int]) -> Iterator[tuple[int, Fitted]]:
        """The fit after each of several lengths of training, for a model that has a length."""
        yield 0, self.learn(bars, related)

    @abstractmethod
    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        """Forecasts from row `start` and each later one, each made of that row and earlier ones alone."""
