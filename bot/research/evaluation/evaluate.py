"""Fits models once, forecasts every later day, and scores the forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.core.clock import Clock
from bot.core.config import Config
from bot.core.errors import BadInput
from bot.core.progress import Progress
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.forecasts import BASELINE, SCORED_HORIZONS, Forecasts
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.models.catalog import Catalog
from bot.forecast.scoring.scorecard import Scorecard, calibration, day_sums, realised_returns, scorecard
from bot.market.bars import Bars
from bot.market.market import Market
from bot.research.dataset import Dataset, Selection, load_dataset
from bot.research.model_settings import symbols_with_own_settings, with_indicators

Row = dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """The forecasts that some models made on each day of the test years, and their scores."""

    dataset: Dataset
    forecasts: dict[str, Forecasts]  # by model
    baseline: Forecasts  # those of the BASELINE model, which the others' quantiles are compared with
    pairs: list[tuple[str, str]]  # the models to compare stock by stock
    notes: list[str]  # the symbols that failed or were left out

    @cached_property
    def bars(self) -> Bars:
        """The bars of the test years, with the same days and symbols as the forecasts."""
        return self.dataset.bars.rows(-len(self.baseline.dates), None).select(self.dataset.symbols)

    @cached_property
    def horizons(self) -> dict[str, list[int]]:
        """The horizons to score each model at: those of SCORED_HORIZONS that it forecasts, and its longest."""
        by_model = {}
        for model, forecasts in self.forecasts.items():
            available = (np.flatnonzero(forecasts.answered.any(axis=(0, 1))) + 1).tolist()
            by_model[model] = [days for days in available if days in SCORED_HORIZONS or days == available[-1]]
        return by_model

    @cached_property
    def cards(self) -> dict[tuple[str, int], Scorecard]:
        """The scorecards, by model and horizon."""
        return {(model, horizon): scorecard(sums, horizon) for (model, horizon), sums in self._day_sums.items()}

    def scores(self) -> list[Row]:
        """Each scorecard as a row. `answered` is the share of the known outcomes that the model had forecast."""
        rows = []
        for (model, horizon), card in self.cards.items():
            outcome_count = int(np.isfinite(self._realised_returns(horizon)).sum())
            answered = int(card["forecasts"] or 0) / outcome_count if outcome_count else None
            rows.append({"model": model, "horizon": horizon, "answered": answered, **card})
        return rows

    def calibration(self) -> list[Row]:
        """For each model, horizon and bin of P(up): the mean forecast, and the share of prices that rose."""
        return [
            {"model": model, "horizon": horizon, **row}
            for (model, horizon), sums in self._day_sums.items()
            for row in calibration(sums)
        ]

    @cached_property
    def _day_sums(self) -> dict[tuple[str, int], Floats]:
        return {
            (model, horizon): day_sums(forecasts, self.baseline, horizon, self._realised_returns(horizon))
            for model, forecasts in self.forecasts.items()
            for horizon in self.horizons[model]
        }

    def _realised_returns(self, horizon: int) -> Floats:
        return realised_returns(self.bars.adj_close, horizon)


def evaluate(
    workspace: Workspace,
    names: Sequence[str],
    selection: Selection,
    executor: Executor,
    advance: Progress,
    *,
    indicators: bool = False,
) -> Evaluation:
    """Fit the named models, by default the config's, on the days before the test years, and forecast those years.

    The first model is paired with each of the others. With `indicators`, each is instead paired with a twin of itself
    that also takes the technical indicators as inputs.
    """
    config = workspace.config()
    market = Market(workspace, config, Clock())
    models = ModelManager(workspace, config, market.calendar, executor)
    names = models.chosen(names)
    if indicators:
        pairs = [(name, f"{name}_indicators") for name in names]
        models = ModelManager(workspace, _config_with_twins(config, models.catalog, pairs), market.calendar, executor)
        names = [name for pair in pairs for name in pair]
    else:
        pairs = [(names[0], other) for other in names[1:]]
    dataset = load_dataset(market, selection, models.extra_symbols(names))
    by_model = models.fit_and_forecast([*names, BASELINE], dataset.bars, dataset.symbols, dataset.train_until, advance)
    forecasts = {name: by_model[name] for name in names}
    return Evaluation(dataset, forecasts, by_model[BASELINE], pairs, [*dataset.notes, *models.notes])


def _config_with_twins(config: Config, catalog: Catalog, pairs: Sequence[tuple[str, str]]) -> Config:
    """A copy of the config in which each (model, twin) of `pairs` has a `[models.TWIN]` table."""
    twins = {}
    for model, twin in pairs:
        table = _settings_with_indicators(catalog, model, None)
        table["use"] = config.models.get(model, {}).get("use", model)
        table["per_symbol"] = {
            symbol: _settings_with_indicators(catalog, model, symbol)
            for symbol in symbols_with_own_settings(config, model)
        }
        twins[twin] = table
    for twin in twins:
        if twin in catalog.names:
            raise BadInput(f"There is already a model '{twin}'. Compare the two with --model, without --indicators.")
    return config.model_copy(update={"models": config.models | twins})


def _settings_with_indicators(catalog: Catalog, model: str, symbol: str | None) -> dict[str, Any]:
    settings = catalog.spec(model, symbol).settings
    if "inputs" not in settings:
        raise BadInput(f"{model} has no inputs to add indicators to. Name a model such as classic_multiday or gru.")
    return settings | {"inputs": with_indicators(settings["inputs"])}
