"""Where models run, and for how long they may."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bot.core.config import Config
from bot.core.errors import BotError
from bot.core.user_code import FORECASTERS
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.forecast.forecasts import Forecasts
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit
from bot.forecast.models.catalog import ModelSpec
from bot.market.bars import Bars

MIN_PARALLEL_FORECASTS = 50_000  # symbol-days; fewer are done sooner here than workers could start


class ForecastSpan(NamedTuple):
    """A fit, and the rows `start:stop` that it is to forecast from."""

    fit: Fit
    start: int
    stop: int


@dataclass(frozen=True)
class DeferredBars:
    """An argument of a task that reaches the worker as `bars.select(symbols)`.

    The copy is made only when the task is pickled: hundreds of tasks may be waiting, each with years of bars.
    """

    bars: Bars
    symbols: tuple[str, ...]

    def __reduce__(self) -> tuple[type[Bars], tuple[Any, ...]]:
        return Bars, tuple(vars(self.bars.select(self.symbols)).values())


@dataclass(frozen=True)
class ModelWorkers:
    """The executor that runs models, with the config's time limits, and the event that stops it early."""

    executor: Executor
    config: Config
    stop: threading.Event | None

    @property
    def training_seconds(self) -> float:
        return 60 * self.config.forecast.training_minutes

    def forecast(self, bars: Bars, spans: Sequence[ForecastSpan]) -> Iterator[Forecasts]:
        """The forecasts of each span, in any order. Raises BotError if one fails.

        A small job is done in this process. A user's code always runs in workers, where it can be stopped.
        """
        has_user_code = any(span.fit.spec.kind == "custom" for span in spans)
        symbol_days = sum(len(span.fit.symbols) * (span.stop - span.start) for span in spans)
        if not has_user_code and (len(spans) == 1 or symbol_days < MIN_PARALLEL_FORECASTS):
            yield from (tasks.forecast(*_forecast_arguments(span, bars, Bars.select)) for span in spans)
            return
        seconds = None
        if has_user_code:
            days = max(span.stop - span.start for span in spans)
            seconds = min(self.config.limits.strategy_seconds * days, self.training_seconds)
        with TaskGroup[ModelSpec](self.executor, seconds, self.stop) as group:
            for span in spans:
                group.add(span.fit.spec, tasks.forecast, *_forecast_arguments(span, bars, DeferredBars))
            for spec, result in group:
                if isinstance(result, Failure):
                    raise BotError(f"{FORECASTERS}/{spec.file}.py: {result.reason}" if spec.file else result.reason)
                yield result


def _forecast_arguments(
    span: ForecastSpan, bars: Bars, select: Callable[[Bars, tuple[str, ...]], Bars | DeferredBars]
) -> tuple[Any, ...]:
    """The arguments of `tasks.forecast`, with only the rows and symbols that the fit reads."""
    fit = span.fit
    first = tasks.first_row_read(fit.spec.warm_up, bars, fit.trained_until, span.start)
    symbols_read = tuple(dict.fromkeys(fit.symbols + fit.spec.extra_symbols))
    return fit.spec, fit.fitted, select(bars.rows(first, span.stop), symbols_read), fit.symbols, span.start - first
