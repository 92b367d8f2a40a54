"""What the searches found, as plain rows: the winners' scores, every trial, and what failed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.scoring.intervals import loss_ratio
from bot.research.dataset import Dataset
from bot.research.tuning.config_writer import TunedSettings, inline_toml
from bot.research.tuning.effects import effect_rows
from bot.research.tuning.search import Search
from bot.research.tuning.search_space import Candidate

Row = dict[str, Any]


@dataclass(frozen=True)
class TuningResult:
    """The finished searches. `results`, `trials` and `effects` are the tables of `paperbot tune --table`."""

    dataset: Dataset
    searches: list[Search]
    notes: list[str]  # what failed or was left out
    trained: int  # the number of training runs that this command made
    reused: int  # and the number that it read from the cache

    def winners(self) -> list[TunedSettings]:
        """The best settings of each search that improved on the current ones."""
        return [
            TunedSettings(search.setup.model, search.symbol, search.overrides(winner))
            for search in self.searches
            if (winner := search.winner()) is not None
        ]

    def results(self) -> list[Row]:
        """For each search, the mean loss of its winner and baselines: a row on validation, then one on the test."""
        return [row for search in self.searches for row in _result_rows(search)]

    def trials(self) -> list[Row]:
        """For each search, a row per candidate, best first."""
        return [row for search in self.searches for row in _trial_rows(search)]

    def effects(self) -> list[Row]:
        """For each model, a row per setting, the one that mattered most first."""
        by_model: dict[str, list[Search]] = {}
        for search in self.searches:
            by_model.setdefault(search.setup.model, []).append(search)
        return [row for searches in by_model.values() for row in effect_rows(searches)]


def failed_trials(search: Search) -> list[str]:
    """A note for each trial that failed. Its lengths fail together, so only one of them is named."""
    notes: dict[Candidate, str] = {}
    for candidate, fold_numbers in search.tried.items():
        reason = search.failure(candidate, [search.folds[number] for number in fold_numbers])
        if reason is not None:
            settings = inline_toml(search.overrides(candidate))
            notes[search.setup.space.trial_of(candidate)] = f"{_title(search)}: {settings} failed: {reason}"
    return list(notes.values())


def failed_tests(search: Search) -> list[str]:
    """A note for the winner and for each baseline that could not be scored on the test years."""
    return [
        f"{_title(search)}: the {column} test failed: {reason}"
        for column, variant in search.compared_variants().items()
        if (reason := search.failure(variant, [search.test])) is not None
    ]


def _title(search: Search) -> str:
    return f"{search.setup.model} for {search.symbol}" if search.symbol else search.setup.model


def _first_columns(search: Search) -> Row:
    return {"model": search.setup.model, "symbol": search.symbol or "shared"}


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator > 0 and math.isfinite(numerator / denominator) else None


def _result_rows(search: Search) -> list[Row]:
    variants, winner = search.compared_variants(), search.winner()
    rows = []
    for name, periods in (("validation", search.folds), ("test", [search.test])):
        outcome_count = search.total_loss("untuned", periods, "count")
        totals = {column: search.total_loss(variant, periods) for column, variant in variants.items()}
        rows.append(
            {
                **_first_columns(search),
                "horizon": search.setup.horizon,
                "measure": search.measure,
                "period": name,
                **{column: _ratio(total, outcome_count) for column, total in totals.items()},
                "vs_untuned": _ratio(totals["tuned"], totals["untuned"]),
                "vs_no_change": _ratio(totals["tuned"], totals["no_change"]),
                "verdict": _test_verdict(search) if name == "test" else "flattered by the search",
                "settings": None if winner is None else inline_toml(search.overrides(winner)),
            }
        )
    return rows


def _test_verdict(search: Search) -> str:
    """In words, how the winner did against each baseline on the test years."""
    losses = {column: search.daily_loss(variant, search.test) for column, variant in search.compared_variants().items()}
    if not all(np.isfinite(daily).all() for daily in losses.values()):
        return "the test failed"
    horizon = search.setup.horizon
    if search.winner() is not None:
        against_untuned = _comparison(losses["tuned"], losses["untuned"], "untuned", horizon)
    elif search.finished_scores():
        against_untuned = "no trial beat the current settings"
    else:
        against_untuned = "no trial finished"
    against_no_change = _comparison(losses["tuned"], losses["no_change"], '"no change"', horizon)
    return f"{against_untuned}; {against_no_change}"


def _comparison(losses: Floats, baseline_losses: Floats, baseline: str, horizon: int) -> str:
    """Says "better" or "worse" only if the confidence interval of the ratio of the daily losses leaves out 1."""
    ratio = loss_ratio(losses, baseline_losses, horizon)
    if ratio.low is None:
        return f"too few days to tell from {baseline}"
    if ratio.below(1):
        return f"better than {baseline}"
    if ratio.above(1):
        return f"worse than {baseline}"
    return f"not distinguishable from {baseline}"


def _trial_rows(search: Search) -> list[Row]:
    """Finished candidates come first, as a pruned one's score covers only the folds that it ran."""
    rows = []
    for candidate, fold_numbers in search.tried.items():
        folds_asked = len(fold_numbers)
        folds_done = sum(math.isfinite(search.score(candidate, count)) for count in range(1, folds_asked + 1))
        if search.failure(candidate, search.folds[:folds_asked]) is not None:
            state, score = "failed", None
        else:
            state = "finished" if folds_done == len(search.folds) else "stopped early"
            score = search.score(candidate, folds_done) if folds_done else None
        settings = inline_toml(search.overrides(candidate))
        rows.append(
            _first_columns(search) | {"state": state, "folds": folds_done, "vs_untuned": score, "settings": settings}
        )
    return sorted(rows, key=lambda row: (row["state"] != "finished", row["vs_untuned"] or math.inf))
