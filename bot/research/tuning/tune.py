"""Tuning: search on the validation folds, then score each winner once on the test years."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from bot.core.clock import Clock, Stopping
from bot.core.config import Config
from bot.core.errors import BadInput, BotError, some
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.fitting import Progress
from bot.forecast.lifecycle.manager import ModelManager
from bot.market.market import Market
from bot.research.dataset import Selection, load_history
from bot.research.tuning.runs import Plan, Runs
from bot.research.tuning.search import EligibleSymbols, Search, SearchSetup
from bot.research.tuning.space import TuneSettings, extremes, space_for, symbols_with_tables
from bot.research.tuning.summary import TuningResult, failed_tests, failed_trials


def tune(
    workspace: Workspace,
    names: Sequence[str],
    selection: Selection,
    options: dict[str, Any],
    executor: Executor,
    advance: Progress,
) -> TuningResult:
    """`options` are keys of `[tune]` from the command line. An ensemble is tuned member by member."""
    config = workspace.config()
    settings = _settings(config.tune, options)
    market = Market(workspace, config, Clock())
    models = ModelManager(workspace, config, market.calendar, executor)
    catalog = models.catalog
    spaces = {name: space_for(name, catalog, settings) for name in catalog.trainable(models.chosen(names))}
    for name in spaces:
        if (settings.horizon or 0) > (reach := catalog.spec(name).horizon):
            raise BadInput(f"{name} forecasts up to horizon {reach}. Lower --horizon, or raise it in [models.{name}].")
    specs = [spec for name, space in spaces.items() for spec in extremes(space, name, catalog)]
    inputs = [*models.extra_symbols(list(spaces)), *(symbol for spec in specs for symbol in spec.extra_symbols)]
    history = load_history(market, selection, list(dict.fromkeys(inputs)))
    runs = Runs(workspace.cache / "tuning", history.bars, executor, models.workers.training_seconds)
    notes = list(history.notes)
    contests = [
        contest
        for name, space in spaces.items()
        for contest in _contests(SearchSetup(name, catalog, space, settings, history, runs), config, notes)
    ]
    models.check_history(list(spaces), history.bars, history.symbols)

    def complete(plans: Sequence[Plan], expected: int = 0, stop: threading.Event | None = None) -> None:
        expected += runs.trained
        runs.complete(plans, lambda queued: advance(runs.trained, max(runs.trained + queued, expected)), stop)

    complete([contest.opening() for contest in contests])
    notes += [note for contest in contests for note in contest.left_out]
    if not (contests := [contest for contest in contests if contest.symbols]):
        raise BotError(f"Nothing could be tuned. {notes[-1]}")
    out_of_time = threading.Event()
    timer = threading.Timer(60 * settings.minutes if settings.minutes else threading.TIMEOUT_MAX, out_of_time.set)
    timer.start()
    try:
        with suppress(Stopping):
            complete([contest.search() for contest in contests], sum(map(Search.expected_fits, contests)), out_of_time)
    finally:
        timer.cancel()
    failures = [note for contest in contests for note in failed_trials(contest)]
    if not any(contest.finished() for contest in contests):
        if out_of_time.is_set():
            raise BotError("No trial finished in the time given. Run this again to go on, or raise --minutes.")
        raise BotError(f"Every trial failed. {failures[0]}")
    if out_of_time.is_set():
        notes.append("The time ran out, so the best so far won. The same command searches on from here.")
    complete([contest.final() for contest in contests])
    failures += [note for contest in contests for note in failed_tests(contest)]
    return TuningResult(history, contests, notes + failures, runs.trained, len(runs.reused))


def _settings(table: dict[str, Any], options: dict[str, Any]) -> TuneSettings:
    """A budget on the command line replaces the config's, of either kind."""
    TuneSettings.checked(table, "config/bot.toml: [tune]")
    given = {key: value for key, value in options.items() if value is not None}
    budget = {"trials": None, "minutes": None} if given.keys() & {"trials", "minutes"} else {}
    return TuneSettings.checked(table | budget | given, "tune")


def _contests(brief: SearchSetup, config: Config, notes: list[str]) -> list[Search]:
    readiness, symbols = EligibleSymbols(brief), brief.history.symbols
    if brief.settings.per_symbol:
        contests, refusals = [], {}
        for symbol in symbols:
            try:
                contests.append(Search(brief, readiness, [symbol]))
            except BadInput as error:
                refusals[symbol] = error
        if not contests:
            raise refusals[symbols[0]]
        notes += [f"{brief.name} skips, for too little history: {some(refusals, 20)}"] * bool(refusals)
        return contests
    own = sorted(symbols_with_tables(config, brief.name).intersection(symbols))
    if len(own) == len(symbols):
        raise BadInput(
            f"Each of these symbols has its own table under [models.{brief.name}.per_symbol], which shared settings "
            "would not replace. Add --per-symbol, or remove the tables."
        )
    notes += [f"{brief.name} skips those with settings of their own: {some(own, 20)}"] * bool(own)
    return [Search(brief, readiness, [symbol for symbol in symbols if symbol not in own])]
