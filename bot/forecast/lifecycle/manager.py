"""`ModelManager`: the way in to forecasting for the service, backtests and commands."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from bot.core.config import Config
from bot.core.errors import BadInput, BotError
from bot.core.progress import Progress
from bot.core.user_code import FORECASTERS
from bot.core.workers.executor import Executor, Failure
from bot.core.workspace import Workspace
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.array_store import ArrayStore
from bot.forecast.lifecycle.fit_store import Fit, FitStore, digest
from bot.forecast.lifecycle.fitting import METHOD_VERSION, FitRequest, FitResult, Fitter, fingerprint
from bot.forecast.lifecycle.model_workers import ForecastSpan, ModelWorkers
from bot.forecast.lifecycle.readiness import HistoryCheck
from bot.forecast.lifecycle.retraining import Retrainer, model_id
from bot.forecast.lifecycle.served_model import ServedModel
from bot.forecast.lifecycle.walk_forward import WALK_FORMAT, WalkForward
from bot.forecast.models.catalog import Catalog
from bot.forecast.models.ensemble import combine
from bot.market.bars import Bars
from bot.market.calendar import Calendar

MAX_CACHED_BYTES = 1_000_000_000  # for cached fits, and as much again for cached walk-forward forecasts


@dataclass(frozen=True)
class RetrainingResult:
    in_service: dict[str, ServedModel]  # every model that now has a usable fit, new or not
    # The models that got a new fit, whether by training or from the cache, and even if it was then refused.
    trained: tuple[str, ...]
    notes: list[str]  # refusals, failures and skipped symbols


@dataclass(frozen=True)
class ServingResult:
    forecasts: dict[str, Forecasts] = field(default_factory=dict)  # one row; a model that cannot forecast is absent
    model_ids: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # why a model in service gave no forecasts


class ModelManager:
    """Trains a workspace's models and forecasts with them, in three ways:

    - day by day, for the service: `retrain`, then `serve`
    - over past days, for a backtest: `walk_forward`
    - with one fit, for commands: `fit` and `forecast`, or `fit_and_forecast`

    In every method, `names` are models, and `bars` holds `symbols` and the models' `extra_symbols`. `in_service` holds
    the ledger's records by model name; the caller stores the new ones.
    """

    def __init__(
        self,
        workspace: Workspace,
        config: Config,
        calendar: Calendar,
        executor: Executor,
        stop: threading.Event | None = None,
    ) -> None:
        self.catalog = Catalog(config, workspace.root / FORECASTERS)
        self.names = self.catalog.names
        self.with_members = self.catalog.with_members
        self.spec = self.catalog.spec
        self.notes: list[str] = []  # what the last fit or walk forward skipped or refused
        self.workers = ModelWorkers(executor, config, stop)
        self._calendar = calendar
        self._retrain_days = config.forecast.retrain_days
        self._service_store = FitStore(workspace.state / "models", METHOD_VERSION)
        self._cache_store = FitStore(workspace.cache / "models", METHOD_VERSION)
        self._walk_store = ArrayStore(workspace.cache / "walks", METHOD_VERSION, WALK_FORMAT)

    def chosen(self, names: Sequence[str] | None) -> list[str]:
        """The models that a command names, or else those in the config."""
        if not (names := names or self.workers.config.forecast.models):
            raise BadInput("The config's [forecast] models is empty. Name a model with --model.")
        return list(dict.fromkeys(names))

    def extra_symbols(self, names: Sequence[str]) -> tuple[str, ...]:
        """The symbols that these models read as inputs, whose bars must be loaded too."""
        specs = (spec for name in self.catalog.trainable(names) for spec in self.catalog.specs(name))
        return tuple(dict.fromkeys(symbol for spec in specs for symbol in spec.extra_symbols))

    def check_history(self, names: Sequence[str], bars: Bars, symbols: Sequence[str]) -> None:
        """Raises BadInput unless each model loads, and can be trained on `bars` for at least one symbol."""
        last = len(bars.dates) - 1
        for name in self.catalog.trainable(names):
            readiness = HistoryCheck(self.catalog, name, bars, symbols)
            if not readiness.ready_symbols(last):
                longest = max(symbols, key=lambda symbol: readiness.bar_count(symbol, last))
                raise BadInput(
                    f"Too little history to train {name}: it needs {readiness.bars_needed[longest]} daily bars, and "
                    f"the longest, {longest}, has {readiness.bar_count(longest, last)}. Add more bars, or choose dates "
                    "that leave more to train on."
                )
            for symbol in self.extra_symbols([name]):
                if not has_bar(bars.select([symbol])).any():
                    raise BadInput(f"{name} takes {symbol} as an input, which has no bars. Add them or drop the input.")
            self._check_user_code(name)

    def _check_user_code(self, name: str) -> None:
        """If the model is a user's forecaster, load it in a worker with each of its tables of settings."""
        custom = [(spec,) for spec in self.catalog.specs(name) if spec.kind == "custom"]
        seconds = self.workers.config.limits.strategy_seconds
        for _, result in self.workers.executor.map(tasks.check, custom, seconds, self.workers.stop):
            if isinstance(result, Failure):
                raise BadInput(f"The model {name} cannot be used: {result.reason}")

    def first_day_needed(self, in_service: Mapping[str, ServedModel]) -> date | None:
        """The first day of bars that the models in service read. On most evenings nothing earlier need be loaded."""
        return min((serving.reads_from for serving in in_service.values()), default=None)

    def retrain(
        self,
        names: Sequence[str],
        bars: Bars,
        symbols: Sequence[str],
        in_service: Mapping[str, ServedModel],
        history: Callable[[], Bars] | None = None,
    ) -> RetrainingResult:
        """Train the models that are missing or stale on the last row. If that fails, the last good model stays.

        With `history`, which loads all bars and is called only to train, `bars` need only begin at `first_day_needed`.
        """
        retrainers = self._with_stored_fits(names, bars, symbols, in_service)
        notes = [
            f"{retrainer.name}: the file of {in_service[retrainer.name].model_id} is missing or damaged"
            for retrainer in retrainers
            if retrainer.name in in_service and not retrainer.serving
        ]
        row = len(bars.dates) - 1
        due = [(each, request) for each in retrainers if (request := each.training_due(row, self._retrain_days))]
        if history and (due or not all(retrainer.serving for retrainer in retrainers)):
            # Training needs all the bars, and so does telling whether a model without a fit could now have one.
            return self.retrain(names, history(), symbols, in_service)
        fitter = Fitter(self.catalog, self.workers, bars, [self._service_store, self._cache_store])
        results = fitter.fit([request for _, request in due], seconds=self.workers.training_seconds)
        trained = []
        for (retrainer, request), result in zip(due, results, strict=True):
            notes += retrainer.review(request, result, row)
            if result.fits:
                trained.append(retrainer.name)
        for retrainer in retrainers:
            waiting = symbols
            if retrainer.serving:
                waiting = [symbol for symbol in symbols if symbol in retrainer.serving.waiting_symbols]
            notes += retrainer.readiness.notes_on_skipped(waiting, row)
        records = {retrainer.name: retrainer.serving for retrainer in retrainers if retrainer.serving}
        return RetrainingResult(records, tuple(trained), notes)

    def serve(
        self, names: Sequence[str], bars: Bars, symbols: Sequence[str], in_service: Mapping[str, ServedModel]
    ) -> ServingResult:
        """Forecasts from the last row, by the models in service. Trains nothing."""
        served = ServingResult()
        for retrainer in self._with_stored_fits(names, bars, symbols, in_service):
            self._serve_one(retrainer, bars, symbols, served)
        for name, members in self._ensembles(names, served.forecasts).items():
            served.model_ids[name] = model_id(name, [served.model_ids[member] for member in members])
        served.forecasts.update(self.with_ensembles(names, served.forecasts))
        return served

    def _with_stored_fits(
        self, names: Sequence[str], bars: Bars, symbols: Sequence[str], in_service: Mapping[str, ServedModel]
    ) -> list[Retrainer]:
        """A `Retrainer` for each model, with its fits loaded. One with a missing or damaged file is not in service."""
        retrainers = self._retrainers(names, bars, symbols)
        for retrainer in retrainers:
            if serving := in_service.get(retrainer.name):
                retrainer.fits = self.load(retrainer.name, serving)
                retrainer.serving = serving if retrainer.fits else None
        return retrainers

    def _serve_one(self, retrainer: Retrainer, bars: Bars, symbols: Sequence[str], served: ServingResult) -> None:
        """Add one model's forecasts to `served`, or else a note on why it has none."""
        row = len(bars.dates) - 1
        if not retrainer.serving:
            return
        if retrainer.expired(row):
            served.notes.append(
                f"{retrainer.name}: no forecasts, as the model of {retrainer.serving.trained_on} is too old"
            )
            return
        if retrainer.serving.source_digest != retrainer.source_digest:  # the old fit may not suit the new code
            served.notes.append(f"{retrainer.name}: no forecasts until the edited forecaster has trained")
            return
        try:
            served.forecasts[retrainer.name] = self.forecast(retrainer.fits, bars, symbols, row)
            served.model_ids[retrainer.name] = retrainer.serving.model_id
        except BotError as error:
            served.notes.append(f"{retrainer.name}: no forecasts: {error}")

    def walk_forward(
        self,
        names: Sequence[str],
        bars: Bars,
        symbols: Sequence[str],
        first_day: date,
        retrain_days: int,
        advance: Progress | None = None,
    ) -> dict[str, Forecasts]:
        """What `retrain` and `serve` give on each day from `first_day`, starting with no model in service.

        There is one difference. If every fit of a retraining fails, this raises BotError, where the service would keep
        its last good model and try again the next evening.
        """
        rows = range(len(bars.dates) - len(bars.since(first_day).dates), len(bars.dates))
        walks = {}
        for retrainer in self._retrainers(names, bars, symbols):
            bars_read = fingerprint(bars.select((*symbols, *self.extra_symbols([retrainer.name]))))
            key = digest(retrainer.settings_digest, symbols, bars_read, rows.start, retrain_days, retrainer.max_age)
            walks[retrainer.name] = WalkForward(retrainer, rows, retrain_days, self._walk_store, key)
        fitter = self._caching_fitter(bars)
        fitter.fit([request for walk in walks.values() for request in walk.expected_requests()], advance)
        made = {name: walk.forecasts(fitter, self.workers, bars, symbols) for name, walk in walks.items()}
        self.notes = [note for walk in walks.values() for note in walk.notes]
        self._walk_store.keep_newest(MAX_CACHED_BYTES)
        return self.with_ensembles(names, made)

    def fit(
        self,
        names: Sequence[str],
        bars: Bars,
        symbols: Sequence[str],
        advance: Progress | None = None,
        refresh: bool = False,
    ) -> dict[str, tuple[ServedModel, FitResult]]:
        """Train on all of `bars`, or load from the cache, without touching what is in service."""
        self.check_history(names, bars, symbols)
        row, retrainers = len(bars.dates) - 1, self._retrainers(names, bars, symbols)
        requests = [FitRequest(each.name, each.readiness.ready_symbols(row), bars.last_day) for each in retrainers]
        results = self._caching_fitter(bars).fit(requests, advance, refresh)
        self.notes, fitted = [], {}
        for retrainer, request, result in zip(retrainers, requests, results, strict=True):
            self.notes += retrainer.readiness.notes_on_skipped(symbols, row)
            self.notes += retrainer.review(request, result.require_fits(), row)
            if retrainer.serving:
                fitted[retrainer.name] = retrainer.serving, result
        return fitted

    def fit_and_forecast(
        self,
        names: Sequence[str],
        bars: Bars,
        symbols: Sequence[str],
        train_until: date,
        advance: Progress | None = None,
    ) -> dict[str, Forecasts]:
        """One fit on the bars up to `train_until`, and forecasts from every later day."""
        fitted, start = self.fit(names, bars.until(train_until), symbols, advance), bars.row(train_until) + 1
        if start == len(bars.dates):
            raise BadInput(f"There are no bars after {train_until} to forecast from. Choose an earlier day.")
        made = {name: self.forecast(result.fits, bars, symbols, start) for name, (_, result) in fitted.items()}
        return self.with_ensembles(names, made)

    def load(self, name: str, serving: ServedModel) -> tuple[Fit, ...]:
        """The fits that a record names; none at all if any of their files is missing or damaged."""
        source = self.spec(name).source
        fits = [
            self._service_store.load(key, source) or self._cache_store.load(key, source) for key in serving.fit_keys
        ]
        return tuple(filter(None, fits)) if all(fits) else ()

    def saved_at(self, serving: ServedModel) -> float:
        """The Unix time at which the service last saved one of the model's fits."""
        return max(map(self._service_store.saved_at, serving.fit_keys))

    def forecast(self, fits: Sequence[Fit], bars: Bars, symbols: Sequence[str], start: int) -> Forecasts:
        """Forecasts for `symbols` by one model's `fits`, from row `start` and every later one."""
        spans = [ForecastSpan(fit, start, len(bars.dates)) for fit in fits if not set(fit.symbols).isdisjoint(symbols)]
        # A fit forecasts all of its symbols at once, so those that were not asked for are dropped afterwards.
        covered = tuple(dict.fromkeys([*symbols, *(symbol for span in spans for symbol in span.fit.symbols)]))
        return Forecasts.joined(bars.dates[start:], covered, self.workers.forecast(bars, spans)).select(symbols)

    def with_ensembles(self, names: Sequence[str], made: dict[str, Forecasts]) -> dict[str, Forecasts]:
        """`made`, which holds forecasts by model, and those of the ensembles among `names`."""
        ensembles = self._ensembles(names, made)
        return made | {name: combine([made[member] for member in members]) for name, members in ensembles.items()}

    def prune(self, keep: Iterable[ServedModel]) -> None:
        """Delete the service's fits, except those of these models."""
        self._service_store.keep_only({key for serving in keep for key in serving.fit_keys})

    def _ensembles(self, names: Sequence[str], made: Mapping[str, Forecasts]) -> dict[str, list[str]]:
        """Each ensemble's members that have forecasts."""
        members = {name: [member for member in self.catalog.members(name) if member in made] for name in names}
        return {name: present for name, present in members.items() if present}

    def _retrainers(self, names: Sequence[str], bars: Bars, symbols: Sequence[str]) -> list[Retrainer]:
        trainable = self.catalog.trainable(names)
        return [Retrainer(name, symbols, bars, self.catalog, self._calendar, self.workers) for name in trainable]

    def _caching_fitter(self, bars: Bars) -> Fitter:
        """A fitter that saves to the cache, and leaves the service's store as it is."""
        self._cache_store.keep_newest(MAX_CACHED_BYTES)
        return Fitter(self.catalog, self.workers, bars, [self._cache_store, self._service_store])
