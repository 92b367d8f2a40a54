"""Evaluation: fit once, forecast every later day, and score the forecasts."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.core.clock import Clock
from bot.core.config import Config
from bot.core.errors import BadInput
from bot.core.files import write_atomically
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.forecast.forecasts import BASELINE, LEVELS, SCORED_HORIZONS, Forecasts
from bot.forecast.lifecycle.fitting import Progress
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.models.catalog import Catalog
from bot.forecast.scoring.scorecard import Scorecard, calibration, day_sums, realised_returns, scorecard
from bot.market.bars import Bars
from bot.market.market import Market
from bot.research.dataset import Dataset, Selection, load_history
from bot.research.tuning.space import symbols_with_tables, with_indicators

Row = dict[str, Any]
FILE_FIGURES = ("expected_return", "p_up", *(f"q{round(100 * level):02d}" for level in LEVELS))


@dataclass(frozen=True)
class Evaluation:
    history: Dataset
    forecasts: dict[str, Forecasts]
    baseline: Forecasts
    pairs: list[tuple[str, str]]  # the models to compare stock by stock
    notes: list[str]  # symbols that failed or were left out

    @cached_property
    def bars(self) -> Bars:
        """The days forecast from, shaped like the forecasts."""
        return self.history.bars.rows(-len(self.baseline.dates), None).select(self.history.symbols)

    @cached_property
    def horizons(self) -> dict[str, list[int]]:
        """Those of 1, 5 and 10 days that each model forecasts, and its longest."""
        found = {}
        for name, made in self.forecasts.items():
            reached = (np.flatnonzero(made.answered.any(axis=(0, 1))) + 1).tolist()
            found[name] = [each for each in reached if each in SCORED_HORIZONS or each == reached[-1]]
        return found

    @cached_property
    def _sums(self) -> dict[tuple[str, int], Floats]:
        return {
            (name, horizon): day_sums(made, self.baseline, horizon, realised_returns(self.bars.adj_close, horizon))
            for name, made in self.forecasts.items()
            for horizon in self.horizons[name]
        }

    @cached_property
    def cards(self) -> dict[tuple[str, int], Scorecard]:
        return {(name, horizon): scorecard(sums, horizon) for (name, horizon), sums in self._sums.items()}

    def scores(self) -> list[Row]:
        rows = []
        for (name, horizon), card in self.cards.items():
            scorable = int(np.isfinite(realised_returns(self.bars.adj_close, horizon)).sum())
            answered = int(card["forecasts"] or 0) / scorable if scorable else None
            rows.append({"model": name, "horizon": horizon, "answered": answered, **card})
        return rows

    def calibration(self) -> list[Row]:
        return [
            {"model": name, "horizon": horizon, **row}
            for (name, horizon), sums in self._sums.items()
            for row in calibration(sums)
        ]


def evaluate(
    workspace: Workspace,
    names: Sequence[str],
    selection: Selection,
    executor: Executor,
    advance: Progress,
    *,
    indicators: bool = False,
) -> Evaluation:
    """With `indicators`, each model is compared with a twin that also takes them; otherwise with the first model."""
    config = workspace.config()
    market = Market(workspace, config, Clock())
    models = ModelManager(workspace, config, market.calendar, executor)
    names = models.chosen(names)
    pairs = [(names[0], other) for other in names[1:]]
    if indicators:
        pairs = [(name, f"{name}_indicators") for name in names]
        models = ModelManager(workspace, _with_twins(config, models.catalog, pairs), market.calendar, executor)
        names = [name for pair in pairs for name in pair]
    history = load_history(market, selection, models.extra_symbols(names))
    made = models.fit_and_forecast([*names, BASELINE], history.bars, history.symbols, history.train_until, advance)
    forecasts = {name: made[name] for name in names}
    return Evaluation(history, forecasts, made[BASELINE], pairs, [*history.notes, *models.notes])


def _with_twins(config: Config, catalog: Catalog, pairs: Sequence[tuple[str, str]]) -> Config:
    def table(name: str, symbol: str | None) -> dict[str, Any]:
        settings = catalog.spec(name, symbol).settings
        if "inputs" not in settings:
            raise BadInput(f"{name} has no inputs to add indicators to. Name a model such as classic_multiday or gru.")
        return settings | {"inputs": with_indicators(settings["inputs"])}

    twins = {
        twin: table(name, None)
        | {"use": config.models.get(name, {}).get("use", name)}
        | {"per_symbol": {symbol: table(name, symbol) for symbol in symbols_with_tables(config, name)}}
        for name, twin in pairs
    }
    for taken in twins.keys() & set(catalog.names):
        raise BadInput(f"There is already a model '{taken}'. Compare the two with --model, without --indicators.")
    return config.model_copy(update={"models": config.models | twins})


def write_forecasts(path: Path, evaluation: Evaluation) -> None:
    """A row per day, symbol, model and scored horizon. What a model does not forecast is empty."""
    import pyarrow
    import pyarrow.csv

    content = io.BytesIO()
    content.write(",".join(("made_on", "symbol", "model", "horizon", *FILE_FIGURES)).encode() + b"\n")
    places = np.array(SCORED_HORIZONS) - 1
    for name, made in evaluation.forecasts.items():
        parts = (made.expected_return[..., None], made.p_up[..., None], made.quantiles)
        figures = np.concatenate([part[:, :, places] for part in parts], axis=-1)
        day, symbol, horizon = np.isfinite(figures).any(axis=-1).nonzero()
        columns = {
            "made_on": made.dates[day],
            "symbol": np.array(made.symbols)[symbol],
            "model": np.full(len(day), name),
            "horizon": places[horizon] + 1,
        }
        for figure, values in zip(FILE_FIGURES, figures[day, symbol, horizon].T, strict=True):
            columns[figure] = pyarrow.array(values, mask=np.isnan(values))
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        pyarrow.csv.write_csv(pyarrow.table(columns), content, options)
    write_atomically(path, content.getvalue())
