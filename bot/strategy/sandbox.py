"""Running users' strategies in processes that can be killed. Functions named `..._in_worker` run inside one."""

import sys
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from bot.core.errors import BadInput, suggest
from bot.core.workers.executor import Executor, Failure
from bot.strategy.day import Day, ForecastNeeded, ForecastRequest, MarketView, Positions
from bot.strategy.loader import StrategySpec
from bot.strategy.strategy import StrategyResult, ask


class Description(NamedTuple):
    """A strategy's one-line summary and its settings, or why it cannot be loaded."""

    summary: str = ""
    settings: dict[str, Any] = {}  # noqa: RUF012 - never changed
    problem: str = ""


def describe(specs: Sequence[StrategySpec], executor: Executor, seconds: float) -> list[Description]:
    outcomes = dict(executor.map(describe_in_worker, [(spec,) for spec in specs], seconds=seconds))
    return [
        Description(problem=f"strategies/{spec.file}.py cannot be loaded: {outcome.reason}")
        if isinstance(outcome := outcomes[index], Failure)
        else outcome
        for index, spec in enumerate(specs)
    ]


def check(specs: Sequence[StrategySpec], models: Collection[str], executor: Executor, seconds: float) -> None:
    """Raises BadInput unless each strategy loads with its settings."""
    for spec, description in zip(specs, describe(specs, executor, seconds), strict=True):
        if description.problem:
            raise BadInput(description.problem)
        if isinstance(model := spec.settings.get("model"), str) and model not in models:
            raise BadInput(f"config/bot.toml: strategies.{spec.name}: no model '{model}'. {suggest(model, models)}")


def ask_sandboxed(
    spec: StrategySpec,
    market: MarketView,
    book: Positions,
    *,
    is_first: bool,
    executor: Executor,
    seconds: float,
    stop: Event,
) -> StrategyResult | ForecastRequest:
    """The strategy's weights on the last day of `market`, or the forecast that it needs before it can give them."""
    ((_, outcome),) = executor.map(ask_in_worker, [(spec, market, book, is_first)], seconds, stop)
    return StrategyResult(failure=outcome.reason) if isinstance(outcome, Failure) else outcome


def start_in_worker() -> None:
    """Does nothing. To run it, a worker must import all that a strategy needs."""


def describe_in_worker(spec: StrategySpec) -> Description:
    try:
        with redirect_stdout(sys.stderr):
            strategy = spec.build()
    except BadInput as error:
        return Description(problem=str(error))
    return Description((type(strategy).__doc__ or "").strip().split("\n")[0], strategy.model_dump(mode="json"))


def ask_in_worker(
    spec: StrategySpec, market: MarketView, book: Positions, is_first: bool
) -> StrategyResult | ForecastRequest:
    try:
        with redirect_stdout(sys.stderr), np.errstate(all="ignore"):
            return ask(spec.build(), Day(market, len(market.bars.dates) - 1, book, is_first))
    except ForecastNeeded as needed:
        return needed.request
