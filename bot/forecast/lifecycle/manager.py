"""The configured models: served day by day, walked through history, or fitted once."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from bot.core.config import Config
from bot.core.errors import BadInput, BotError
from bot.core.workers.executor import Executor, Failure
from bot.core.workspace import Workspace
from bot.forecast.forecasts import Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, FitStore, digest
from bot.forecast.lifecycle.fitting import (
    METHOD,
    FitRequest,
    FitResult,
    Fitter,
    HistoryCheck,
    Progress,
    Workers,
    fingerprint,
)
from bot.forecast.lifecycle.retraining import Retrainer, ServedModel, code_of
from bot.forecast.lifecycle.walk_forward import WalkForward
from bot.forecast.models.catalog import Catalog
from bot.forecast.models.ensemble import combine
from bot.market.bars import Bars
from bot.market.calendar import Calendar

__all__ = ["ModelManager", "RetrainingResult", "ServedModel", "ServingResult"]

MOST_CACHED_BYTES = 1_000_000_000  # of fits, and as many again of forecasts


@dataclass(frozen=True)
class RetrainingResult:
    in_service: dict[str, ServedModel]  # every model that now has a usable fit, new or not
    trained: tuple[str, ...]
    notes: list[str]  # refusals, failures and skipped symbols


@dataclass(frozen=True)
class ServingResult:
    forecasts: dict[str, Forecasts] = field(default_factory=dict)  # one row; a model that cannot forecast is absent
    model_ids: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # why a model in service gave no forecasts


class ModelManager:
    """In every method `bars` holds `symbols` and the models' `extra_symbols`."""

    def __init__(
        self,
        workspace: Workspace,
        config: Config,
        calendar: Calendar,
        executor: Executor,
        stop: threading.Event | None = None,
    ) -> None:
        self.catalog = Catalog(config, workspace.root / "forecasters")
        self.names = self.catalog.names
        self.with_members = self.catalog.with_members
        self.spec = self.catalog.spec
        self.notes: list[str] = []  # what the last fit or walk forward skipped or refused
        self.workers = Workers(executor, config, stop)
        self._calendar = calendar
        self._retrain_days = config.forecast.retrain_days
        self._served = FitStore(workspace.state / "models", METHOD)
        self._cached = FitStore(workspace.cache / "models", METHOD)
        self._walks = FitStore(workspace.cache / "walks", METHOD)

    def chosen(self, names: Sequence[str] | None) -> list[str]:
        """Those that a command names, or else the config's."""
        if not (names := names or self.workers.config.forecast.models):
            raise BadInput("The config's [forecast] models is empty. Name a model with --model.")
        return list(dict.fromkeys(names))

    def extra_symbols(self, names: Sequence[str]) -> tuple[str, ...]:
        specs = (spec for name in self.catalog.trainable(names) for spec in self.catalog.specs(name))
        return tuple(dict.fromkeys(symbol for spec in specs for symbol in spec.extra_symbols))

    def check_history(self, names: Sequence[str], bars: Bars, symbols: Sequence[str]) -> None:
        """BadInput unless each model can be trained on `bars` for at least one symbol."""
        last = len(bars.dates) - 1
        for name in self.catalog.trainable(names):
            readiness = HistoryCheck(self.catalog, name, bars, symbols)
            if not readiness.ready(last):
                longest = max(symbols, key=lambda symbol: readiness.count(symbol, last))
                raise BadInput(
                    f"Too little history to train {name}: it needs {readiness.needs[longest]} daily bars, and the "
                    f"longest, {longest}, has {readiness.count(longest, last)}. Add more bars, or choose dates that "
                    "leave more to train on."
                )
            for symbol in self.extra_symbols([name]):
                if not has_bar(bars.select([symbol])).any():
                    raise BadInput(f"{name} takes {symbol} as an input, which has no bars. Add them or drop the input.")
            custom = [(spec,) for spec in self.catalog.specs(name) if spec.kind == "custom"]
            seconds = self.workers.config.limits.strategy_seconds
            for _, result in self.workers.executor.map(tasks.check, custom, seconds, self.workers.stop):
                if isinstance(result, Failure):
                    raise BadInput(f"The forecaster of {name} cannot be loaded: {result.reason}")

    def first_day_needed(self, in_service: Mapping[str, ServedModel]) -> date | None:
        """Where the bars may begin for `serve`, and for `retrain` if it is also given `history`."""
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
        posts = self._with_stored_fits(names, bars, symbols, in_service)
        notes = [
            f"{post.name}: the file of {in_service[post.name].model_id} is missing or damaged"
            for post in posts
            if post.name in in_service and not post.serving
        ]
        row = len(bars.dates) - 1
        due = [(post, request) for post in posts if (request := post.due(row, self._retrain_days))]
        if history and (due or not all(post.serving for post in posts)):
            return self.retrain(names, history(), symbols, in_service)
        fitter = Fitter(self.catalog, self.workers, bars, [self._served, self._cached])
        outcomes = fitter.fit([request for _, request in due], seconds=self.workers.training_seconds)
        trained = tuple(post.name for (post, _), outcome in zip(due, outcomes, strict=True) if outcome.fits)
        for (post, request), outcome in zip(due, outcomes, strict=True):
            notes += post.consider(request, outcome, row)
        for post in posts:
            waiting = [symbol for symbol in symbols if not post.serving or symbol in post.serving.waiting]
            notes += post.readiness.skipped(waiting, row)
        return RetrainingResult({post.name: post.serving for post in posts if post.serving}, trained, notes)

    def serve(
        self, names: Sequence[str], bars: Bars, symbols: Sequence[str], in_service: Mapping[str, ServedModel]
    ) -> ServingResult:
        """Forecasts from the last row, by the models in service. Trains nothing."""
        served = ServingResult()
        for post in self._with_stored_fits(names, bars, symbols, in_service):
            self._serve_one(post, bars, symbols, served)
        for name, members in self._ensembles(names, served.forecasts).items():
            served.forecasts[name] = combine([served.forecasts[member] for member in members])
            served.model_ids[name] = f"{name}-{digest([served.model_ids[member] for member in members])[:10]}"
        return served

    def _with_stored_fits(
        self, names: Sequence[str], bars: Bars, symbols: Sequence[str], in_service: Mapping[str, ServedModel]
    ) -> list[Retrainer]:
        """A model whose files are missing or damaged counts as not in service."""
        posts = self._posts(names, bars, symbols)
        for post in posts:
            if serving := in_service.get(post.name):
                post.fits = self.load(post.name, serving)
                post.serving = serving if post.fits else None
        return posts

    def _serve_one(self, post: Retrainer, bars: Bars, symbols: Sequence[str], served: ServingResult) -> None:
        row = len(bars.dates) - 1
        if not post.serving:
            return
        if post.expired(row):
            served.notes.append(f"{post.name}: no forecasts, as the model of {post.serving.trained_on} is too old")
            return
        if post.serving.code != code_of(self.spec(post.name)):  # its fit means nothing to the edited code
            served.notes.append(f"{post.name}: no forecasts until the edited forecaster has trained")
            return
        try:
            served.forecasts[post.name] = self.forecast(post.fits, bars, symbols, row)
            served.model_ids[post.name] = post.serving.model_id
        except BotError as error:
            served.notes.append(f"{post.name}: no forecasts: {error}")

    def walk_forward(
        self,
        names: Sequence[str],
        bars: Bars,
        symbols: Sequence[str],
        first_day: date,
        retrain_days: int,
        advance: Progress | None = None,
    ) -> dict[str, Forecasts]:
        """What `retrain` and `serve` give on each day from `first_day`, starting with no model in service."""
        rows = range(len(bars.dates) - len(bars.since(first_day).dates), len(bars.dates))
        walks = {}
        for post in self._posts(names, bars, symbols):
            read = bars.select((*symbols, *self.extra_symbols([post.name])))
            key = digest(post.recipe, symbols, fingerprint(read), rows.start, retrain_days, post.max_age)
            walks[post.name] = WalkForward(post, rows, retrain_days, self._walks, key)
        fitter = self._research_fitter(bars)
        fitter.fit([request for walk in walks.values() for request in walk.requests()], advance)
        made = {name: walk.forecasts(fitter, self.workers, bars, symbols) for name, walk in walks.items()}
        self.notes = [note for walk in walks.values() for note in walk.notes]
        self._walks.keep_newest(MOST_CACHED_BYTES)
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
        row, posts = len(bars.dates) - 1, self._posts(names, bars, symbols)
        requests = [FitRequest(post.name, post.readiness.ready(row), bars.last_day) for post in posts]
        outcomes = self._research_fitter(bars).fit(requests, advance, refresh)
        self.notes = []
        for post, request, outcome in zip(posts, requests, outcomes, strict=True):
            self.notes += post.readiness.skipped(symbols, row) + post.consider(request, outcome.usable(), row)
        return {post.name: (post.serving, each) for post, each in zip(posts, outcomes, strict=True) if post.serving}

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
        made = {name: self.forecast(outcome.fits, bars, symbols, start) for name, (_, outcome) in fitted.items()}
        return self.with_ensembles(names, made)

    def load(self, name: str, serving: ServedModel) -> tuple[Fit, ...]:
        """Nothing, if any of its files is missing or damaged."""
        source = self.spec(name).source
        fits = [self._served.load(key, source) or self._cached.load(key, source) for key in serving.keys]
        return tuple(filter(None, fits)) if all(fits) else ()

    def saved_at(self, serving: ServedModel) -> float:
        return max(map(self._served.saved_at, serving.keys))

    def forecast(self, fits: Sequence[Fit], bars: Bars, symbols: Sequence[str], start: int) -> Forecasts:
        """From row `start` and every later one."""
        runs = [(fit, start, len(bars.dates)) for fit in fits if not set(fit.symbols).isdisjoint(symbols)]
        covered = tuple(dict.fromkeys([*symbols, *(symbol for fit, *_ in runs for symbol in fit.symbols)]))
        return Forecasts.joined(bars.dates[start:], covered, self.workers.forecast(bars, runs)).select(symbols)

    def with_ensembles(self, names: Sequence[str], made: dict[str, Forecasts]) -> dict[str, Forecasts]:
        ensembles = self._ensembles(names, made)
        return made | {name: combine([made[member] for member in members]) for name, members in ensembles.items()}

    def prune(self, keep: Iterable[ServedModel]) -> None:
        self._served.keep_only({key for serving in keep for key in serving.keys})

    def _ensembles(self, names: Sequence[str], made: Mapping[str, Forecasts]) -> dict[str, list[str]]:
        """Each ensemble's members that have forecasts."""
        members = {name: [member for member in self.catalog.members(name) if member in made] for name in names}
        return {name: present for name, present in members.items() if present}

    def _posts(self, names: Sequence[str], bars: Bars, symbols: Sequence[str]) -> list[Retrainer]:
        trainable = self.catalog.trainable(names)
        return [Retrainer(name, symbols, bars, self.catalog, self._calendar, self.workers) for name in trainable]

    def _research_fitter(self, bars: Bars) -> Fitter:
        self._cached.keep_newest(MOST_CACHED_BYTES)
        return Fitter(self.catalog, self.workers, bars, [self._cached, self._served])
