"""Walk-forward backtests: the service's decisions, on forecasts from models that never saw the days ahead."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bot.core.arrays import Dates, Floats, fill_forward
from bot.core.clock import Clock
from bot.core.config import Config
from bot.core.errors import BadInput, BotError, suggest
from bot.core.files import write_atomically
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.core.workspace import Workspace
from bot.forecast.forecasts import ARRAYS, Forecasts
from bot.market.bars import Bars
from bot.market.market import Market
from bot.portfolio.replay import Replay, replay_in_worker
from bot.portfolio.round_trips import round_trips
from bot.portfolio.simulated_fills import starting_cash
from bot.strategy.day import MAX_HISTORY, ForecastRequest, MarketView
from bot.strategy.loader import StrategySpec, find_strategy
from bot.strategy.sandbox import describe_in_worker

if TYPE_CHECKING:
    from bot.forecast.lifecycle.manager import ModelManager

YEARLY = 252


@dataclass(frozen=True)
class Backtest:
    dates: Dates
    replays: dict[str, Replay]
    benchmark: str
    benchmark_equity: Floats | None  # bought at the first close, dividends reinvested, no costs
    notes: list[str]

    @cached_property
    def trips(self) -> dict[str, list[dict[str, Any]]]:
        return {name: round_trips(replay.holdings) for name, replay in self.replays.items()}


def backtest(
    workspace: Workspace,
    strategies: Sequence[str] = (),
    first: date | None = None,
    last: date | None = None,
    retrain_days: int = YEARLY,
    cluster: str | None = None,
    advance: Callable[[int, int], None] | None = None,
) -> Backtest:
    """By default the config's strategy and shadows, over the last five years of bars."""
    config = workspace.config()
    specs = [find_strategy(name, config, workspace) for name in dict.fromkeys(strategies or config.books.values())]
    with Executor() as executor, Executor(cluster) as trainer:
        with TaskGroup[StrategySpec](executor, config.limits.strategy_seconds) as loading:
            for spec in specs:  # the workers start while the bars are read
                loading.add(spec, describe_in_worker, spec)
            market = Market(workspace, config, Clock())
            symbols = market.symbols()
            wanted = tuple(dict.fromkeys([*symbols, config.benchmark]))
            problems = market.refresh(wanted, required=symbols)
            everything = market.load(wanted)
            bars, start = _period(everything.select(symbols), first, last)
            for spec, found in loading:
                if problem := f"{spec.name}: {found.reason}" if isinstance(found, Failure) else found.problem:
                    raise BadInput(problem)
        notes = [f"{symbol}: {why}" for symbol, why in problems.items() if symbol in symbols]
        walk = _Walk(workspace, config, market, trainer if cluster else executor, bars, start, retrain_days, advance)
        replays = _replay_all(specs, walk, executor)
    dates = bars.dates[start:]
    for name, replay in replays.items():
        if replay.failures:
            day, reason = next(iter(replay.failures.items()))
            text = f"{name} failed on {len(replay.failures)} of {len(dates) - 1} days, first on {day}: {reason}"
            if len(replay.failures) == len(dates) - 1:
                raise BotError(text)
            notes.append(text)
    prices = fill_forward(everything.select([config.benchmark]).adj_close)[start : len(bars.dates), 0]
    if np.isnan(prices[0]):
        notes.append(f"The benchmark {config.benchmark} has no bars for {dates[0]}, so it is left out.")
    benchmark = None if np.isnan(prices[0]) else starting_cash(config) * prices / prices[0]
    return Backtest(dates, replays, config.benchmark, benchmark, notes + walk.notes)


def _period(bars: Bars, first: date | None, last: date | None) -> tuple[Bars, int]:
    """The bars up to the last day, and the row of the first decision."""
    traded = bars.dates[~np.isnan(bars.close).all(axis=1)]
    if not len(traded):
        raise BadInput("There are no bars for these symbols. `paperbot data refresh` says why.")
    cut = bars.until(min(last or date.max, traded[-1].item()))
    start = int(cut.dates.searchsorted(np.datetime64(first))) if first else max(len(cut.dates) - 5 * YEARLY, 0)
    start = max(start, bars.row(traded[0].item()))
    if len(cut.dates) - start < 2:
        raise BadInput(f"--from and --to must span two trading days or more, within {traded[0]} to {traded[-1]}.")
    return cut, start


@dataclass
class _Walk:
    """Forecasts over the period. A model is run only once a strategy has asked for it."""

    workspace: Workspace
    config: Config
    market: Market
    executor: Executor
    bars: Bars
    start: int
    retrain_days: int
    advance: Callable[[int, int], None] | None
    made: dict[str, Forecasts] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @cached_property
    def models(self) -> "ModelManager":
        from bot.forecast.lifecycle.manager import ModelManager

        settings = self.config.forecast
        # A model must be allowed to live until its next retraining.
        age = settings.max_age_days + max(self.retrain_days - settings.retrain_days, 0)
        config = self.config.model_copy(update={"forecast": settings.model_copy(update={"max_age_days": age})})
        return ModelManager(self.workspace, config, self.market.calendar, self.executor)

    def run(self, model: str) -> None:
        if model not in self.models.names:
            raise BadInput(f"A strategy asked for an unknown model '{model}'. {suggest(model, self.models.names)}")
        if model in self.made:
            return
        names, symbols, bars = self.models.with_members([model]), self.bars.symbols, self.bars
        if extra := self.models.extra_symbols(names):
            self.market.refresh(extra, required=extra)
            bars = self.market.load(tuple(dict.fromkeys([*symbols, *extra])), until=bars.last_day)
        self.models.check_history(names, bars, symbols)
        first_day = self.bars.dates[self.start].item()
        self.made |= self.models.walk_forward(names, bars, symbols, first_day, self.retrain_days, self.advance)
        self.notes += [note for note in self.models.notes if note not in self.notes]

    def evidence(self, horizons: tuple[int, ...]) -> tuple[MarketView, int]:
        """Only the horizons asked for and the history in reach, since it is copied to a worker."""
        chosen, skipped = [horizon - 1 for horizon in horizons], max(self.start - MAX_HISTORY, 0)
        cut = {
            name: replace(made, columns={}, **{array: getattr(made, array)[:, :, chosen] for array in ARRAYS})
            for name, made in (self.made.items() if horizons else ())
        }
        return MarketView(self.bars.rows(skipped, None), cut, horizons), self.start - skipped


def _replay_all(specs: Sequence[StrategySpec], walk: _Walk, executor: Executor) -> dict[str, Replay]:
    replays: dict[str, Replay] = {}
    horizons: dict[str, tuple[int, ...]] = {spec.name: () for spec in specs}
    while waiting := [spec for spec in specs if spec.name not in replays]:
        tasks = [(spec, *walk.evidence(horizons[spec.name]), walk.config) for spec in waiting]
        for index, outcome in list(executor.map(replay_in_worker, tasks)):
            name = waiting[index].name
            if isinstance(outcome, Failure):
                limit = walk.config.limits.strategy_seconds
                raise BotError(f"{name} crashed, or hung for over {limit:g} s on one day: {outcome.reason}")
            if isinstance(outcome, ForecastRequest):
                walk.run(outcome.model)
                horizons[name] = tuple(sorted({*horizons[name], outcome.horizon}))
            else:
                replays[name] = outcome
    return {spec.name: replays[spec.name] for spec in specs}


def keep_trips(workspace: Workspace, result: Backtest) -> None:
    write_atomically(workspace.cache / "backtest-trips.json", json.dumps(result.trips, default=str), durable=False)


def last_trips(workspace: Workspace, strategy: str | None) -> list[dict[str, Any]]:
    """The round trips of one strategy in the latest backtest; by default its first."""
    path = workspace.cache / "backtest-trips.json"
    if not path.exists():
        raise BadInput("There is no backtest yet. Run `paperbot backtest` first.")
    trips: dict[str, list[dict[str, Any]]] = json.loads(path.read_bytes())
    if strategy and strategy not in trips:
        raise BadInput(f"The latest backtest did not run '{strategy}'. {suggest(strategy, trips)}")
    return trips[strategy or next(iter(trips))]
