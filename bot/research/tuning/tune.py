"""The whole of `paperbot tune`: score the baselines, search on the validation folds, and test each winner once."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from bot.core.clock import Clock, Stopping
from bot.core.config import Config
from bot.core.errors import BadInput, BotError, short_list
from bot.core.progress import Progress
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.lifecycle.readiness import MOST_SYMBOLS_IN_NOTE, too_little_history_note
from bot.forecast.models.catalog import Catalog
from bot.market.market import Market
from bot.research.dataset import Selection, load_dataset
from bot.research.model_settings import symbols_with_own_settings
from bot.research.tuning.fit_runner import FitRunner
from bot.research.tuning.loss_cache import LossCache
from bot.research.tuning.search import EligibleSymbols, Search, SearchSetup
from bot.research.tuning.search_settings import TuneSettings, merged_settings
from bot.research.tuning.search_space import SearchSpace
from bot.research.tuning.space_config import space_for
from bot.research.tuning.tuning_result import TuningResult, failed_tests, failed_trials


def tune(
    workspace: Workspace,
    names: Sequence[str],
    selection: Selection,
    options: dict[str, Any],
    executor: Executor,
    advance: Progress,
) -> TuningResult:
    """Search for the best settings of the named models, by default the config's. Nothing is written to the config.

    `options` are keys of `[tune]` from the command line. An ensemble is tuned member by member.
    """
    config = workspace.config()
    settings = merged_settings(config.tune, options)
    market = Market(workspace, config, Clock())
    models = ModelManager(workspace, config, market.calendar, executor)
    spaces = _search_spaces(models.chosen(names), models.catalog, settings)
    dataset = load_dataset(market, selection, _input_symbols(spaces, models))
    loss_cache = LossCache(workspace.cache / "tuning", dataset.bars)
    runner = FitRunner(loss_cache, dataset.bars, executor, models.workers.training_seconds, advance)

    searches: list[Search] = []
    notes = list(dataset.notes)
    for model, space in spaces.items():
        setup = SearchSetup(model, models.catalog, space, settings, dataset, runner)
        searches += (
            _per_symbol_searches(setup, notes) if settings.per_symbol else [_shared_search(setup, config, notes)]
        )
    models.check_history(list(spaces), dataset.bars, dataset.symbols)

    searches = _validate_baselines(searches, runner, notes)
    _run_trials(searches, runner, settings.minutes, notes)
    runner.run(job for search in searches for job in search.test_jobs())
    notes += [note for search in searches for note in failed_tests(search)]
    return TuningResult(dataset, searches, notes, runner.trained, len(runner.reused))


def _search_spaces(names: Sequence[str], catalog: Catalog, settings: TuneSettings) -> dict[str, SearchSpace]:
    """The space of each model to tune, with ensembles replaced by their members."""
    spaces = {model: space_for(model, catalog, settings) for model in catalog.trainable(names)}
    for model in spaces:
        longest = catalog.spec(model).horizon
        if settings.horizon and settings.horizon > longest:
            raise BadInput(
                f"{model} forecasts up to horizon {longest}. Lower --horizon, or raise it in [models.{model}]."
            )
    return spaces


def _input_symbols(spaces: Mapping[str, SearchSpace], models: ModelManager) -> list[str]:
    """The other symbols, such as an index, that the current settings or any candidate take as an input."""
    symbols = list(models.extra_symbols(list(spaces)))
    for model, space in spaces.items():
        for spec in space.covering_specs(model, models.catalog):
            symbols += spec.extra_symbols
    return list(dict.fromkeys(symbols))


def _per_symbol_searches(setup: SearchSetup, notes: list[str]) -> list[Search]:
    """A search for each symbol that has enough history. The others are added to `notes`."""
    eligible = EligibleSymbols(setup)
    searches, too_young = [], {}
    for symbol in setup.dataset.symbols:
        try:
            searches.append(Search(setup, eligible, [symbol]))
        except BadInput as error:
            too_young[symbol] = error
    if not searches:
        raise too_young[setup.dataset.symbols[0]]
    if too_young:
        notes.append(too_little_history_note(setup.model, too_young))
    return searches


def _shared_search(setup: SearchSetup, config: Config, notes: list[str]) -> Search:
    """One search for all the symbols that use the model's shared settings. The others are added to `notes`."""
    symbols = setup.dataset.symbols
    skipped = sorted(symbols_with_own_settings(config, setup.model).intersection(symbols))
    if len(skipped) == len(symbols):
        raise BadInput(
            f"Each of these symbols has its own table under [models.{setup.model}.per_symbol], which shared settings "
            "would not replace. Add --per-symbol, or remove the tables."
        )
    if skipped:
        notes.append(
            f"{setup.model} skips those with settings of their own: {short_list(skipped, MOST_SYMBOLS_IN_NOTE)}"
        )
    return Search(setup, EligibleSymbols(setup), [symbol for symbol in symbols if symbol not in skipped])


def _validate_baselines(searches: Sequence[Search], runner: FitRunner, notes: list[str]) -> list[Search]:
    """Score both baselines on the folds, and return the searches that can go on. Adds what was left out to `notes`."""
    runner.run(job for search in searches for job in search.validation_jobs("untuned"))
    for search in searches:
        search.review_untuned()
        notes += search.notes
    usable = [search for search in searches if search.symbols]
    if not usable:
        raise BotError(f"Nothing could be tuned. {notes[-1]}")
    runner.run(job for search in usable for job in search.validation_jobs("no_change"))
    return usable


def _run_trials(searches: Sequence[Search], runner: FitRunner, minutes: float | None, notes: list[str]) -> None:
    """Run the searches until they end or `minutes` have passed. Adds the trials that failed to `notes`."""
    expected_fits = sum(search.expected_fits() for search in searches)
    out_of_time = threading.Event()
    timer = threading.Timer(60 * minutes if minutes else threading.TIMEOUT_MAX, out_of_time.set)
    timer.start()
    try:
        with suppress(Stopping):
            runner.run_searches([search.next_trial_jobs for search in searches], expected_fits, stop=out_of_time)
    finally:
        timer.cancel()
    failures = [note for search in searches for note in failed_trials(search)]
    if not any(search.finished_scores() for search in searches):
        if out_of_time.is_set():
            raise BotError("No trial finished in the time given. Run this again to go on, or raise --minutes.")
        raise BotError(f"Every trial failed. {failures[0]}")
    if out_of_time.is_set():
        notes.append("The time ran out, so the best so far won. The same command searches on from here.")
    notes += failures
