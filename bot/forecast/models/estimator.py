"""What every kind of model does: learn arrays from bars, and forecast from those arrays."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import NDArray
from pydantic import Field

from bot.core.settings import Settings
from bot.forecast.forecasts import MAX_HORIZON, Forecasts
from bot.market.bars import Bars

Fitted = Mapping[str, NDArray[Any]]  # what training learnt, as named arrays
MIN_TRAINING_SAMPLES = 60  # days that a symbol must have to learn from, beyond a model's warm-up and horizon


class TrainingDataSettings(Settings):
    """The settings that decide which bars each fit trains on. They can be read without running a user's code."""

    scope: Literal["pooled", "group", "symbol"] = "pooled"  # one fit for all symbols, for each group or for each symbol
    holdout: float = Field(default=0, ge=0, le=0.5)  # the newest share of the days, which training leaves out


class Estimator(TrainingDataSettings):
    """A kind of model. Its fields are its settings in the config, and it keeps no other state.

    In every method, `bars` holds the symbols to forecast, and `related` holds `extra_symbols` on the same days.
    """

    horizon: int = Field(default=MAX_HORIZON, ge=1, le=MAX_HORIZON)

    @property
    def extra_symbols(self) -> tuple[str, ...]:
        """Symbols that are read as inputs, but not forecast."""
        return ()

    @property
    def warm_up(self) -> int:
        """How many earlier bars a symbol needs before a forecast can be made from one."""
        return 20

    @abstractmethod
    def learn(self, bars: Bars, related: Bars) -> Fitted:
        """Train on all of `bars`."""

    def learn_at_lengths(self, bars: Bars, related: Bars, lengths: Sequence[int]) -> Iterator[tuple[int, Fitted]]:
        """Train once, and yield (length, fit) at each of `lengths`, which are counts of epochs or steps.

        Tuning uses this to try several lengths of a network in one run. Any other model yields one fit, at length 0.
        """
        yield 0, self.learn(bars, related)

    @abstractmethod
    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        """Forecasts from row `start` and from each later row. Each may depend only on its own row and earlier ones."""
