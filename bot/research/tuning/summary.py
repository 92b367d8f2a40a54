"""What a search found, as tables: the winners' scores, every trial, and which settings mattered."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bot.forecast.scoring.intervals import loss_ratio
from bot.research.dataset import Dataset
from bot.research.tuning.apply import Choice, inline_toml
from bot.research.tuning.search import Entrant, Search
from bot.research.tuning.space import SearchSpace

Row = dict[str, Any]


@dataclass(frozen=True)
class TuningResult:
    history: Dataset
    contests: list[Search]
    notes: list[str]  # what failed or was left out
    trained: int  # fits that were not yet stored
    reused: int

    def choices(self) -> list[Choice]:
        """The winners that differ from the current settings."""
        winners = [(contest, contest.winner()) for contest in self.contests]
        return [
            Choice(contest.brief.name, contest.symbol, contest.changes(winner))
            for contest, winner in winners
            if isinstance(winner, tuple)
        ]

    def results(self) -> list[Row]:
        return [row for contest in self.contests for row in _result_rows(contest)]

    def trials(self) -> list[Row]:
        return [row for contest in self.contests for row in _trial_rows(contest)]

    def effects(self) -> list[Row]:
        names = dict.fromkeys(contest.brief.name for contest in self.contests)
        return [row for name in names for row in _effect_rows([c for c in self.contests if c.brief.name == name])]


def _label(contest: Search) -> Row:
    return {"model": contest.brief.name, "symbol": contest.symbol or "shared"}


def _named(contest: Search) -> str:
    return f"{contest.brief.name} for {contest.symbol}" if contest.symbol else contest.brief.name


def failed_trials(contest: Search) -> list[str]:
    failed = {
        contest.brief.space.trial_of(point): (point, reasons[0])
        for point, folds in contest.tried.items()
        if (reasons := contest.failures(point, [contest.folds[fold] for fold in folds]))
    }
    return [f"{_named(contest)}: {inline_toml(contest.changes(point))} failed: {why}" for point, why in failed.values()]


def _entrants(contest: Search) -> dict[str, Entrant]:
    return {"tuned": contest.winner(), "untuned": "untuned", "no_change": "no_change"}


def failed_tests(contest: Search) -> list[str]:
    failures = {role: contest.failures(entrant, [contest.test]) for role, entrant in _entrants(contest).items()}
    return [f"{_named(contest)}: the {role} test failed: {why[0]}" for role, why in failures.items() if why]


def _share(top: float, bottom: float) -> float | None:
    return top / bottom if bottom > 0 and math.isfinite(top / bottom) else None


def _result_rows(contest: Search) -> Iterator[Row]:
    entrants = _entrants(contest)
    for period, periods in (("validation", contest.folds), ("test", [contest.test])):
        count = contest.total("untuned", periods, "count")
        totals = {role: contest.total(entrant, periods) for role, entrant in entrants.items()}
        yield {
            **_label(contest),
            "horizon": contest.brief.horizon,
            "measure": contest.measure,
            "period": period,
            **{role: _share(total, count) for role, total in totals.items()},
            "vs_untuned": _share(totals["tuned"], totals["untuned"]),
            "vs_no_change": _share(totals["tuned"], totals["no_change"]),
            "verdict": _verdict(contest) if period == "test" else "flattered by the search",
            "settings": inline_toml(contest.changes(won)) if isinstance(won := entrants["tuned"], tuple) else None,
        }


def _verdict(contest: Search) -> str:
    daily = {role: contest.daily(entrant, contest.test) for role, entrant in _entrants(contest).items()}
    if not all(np.isfinite(each).all() for each in daily.values()):
        return "the test failed"

    def against(role: str, rival: str) -> str:
        estimate = loss_ratio(daily["tuned"], daily[role], contest.brief.horizon)
        if estimate.low is None:
            return f"too few days to tell from {rival}"
        reading = "better than" if estimate.below(1) else "worse than" if estimate.above(1) else None
        return f"{reading or 'not distinguishable from'} {rival}"

    kept = "no trial beat the current settings" if contest.finished() else "no trial finished"
    first = kept if contest.winner() == "untuned" else against("untuned", "untuned")
    return first + "; " + against("no_change", '"no change"')


def _trial_rows(contest: Search) -> list[Row]:
    """Best first. A pruned trial's score covers only the folds that it ran."""
    rows = []
    for point, folds in contest.tried.items():
        done = sum(math.isfinite(contest.score(point, count)) for count in range(1, len(folds) + 1))
        failed = contest.failures(point, contest.folds[: len(folds)])
        state = "failed" if failed else "finished" if done == len(contest.folds) else "stopped early"
        score = contest.score(point, done) if done and not failed else None
        settings = inline_toml(contest.changes(point))
        rows.append(_label(contest) | {"state": state, "folds": done, "vs_untuned": score, "settings": settings})
    return sorted(rows, key=lambda row: (row["state"] != "finished", row["vs_untuned"] or math.inf))


def _effect_rows(contests: Sequence[Search]) -> list[Row]:
    """How much each setting moves the validation error, with the others held equal.

    The log of every trial's error on every fold is fitted as a sum of one term per value. A setting's effect is how
    much larger the error is at its worst value than at its best.
    """
    space: SearchSpace = contests[0].brief.space
    starts = np.cumsum((0, *space.sizes))
    products, sums = np.zeros((starts[-1], starts[-1])), np.zeros(starts[-1])
    used = np.zeros(starts[-1], bool)
    for contest in contests:
        for index, fold in enumerate(contest.folds):
            errors = {point: contest.total(point, [fold]) for point, folds in contest.tried.items() if index in folds}
            if errors := {point: error for point, error in errors.items() if 0 < error < math.inf}:
                chosen = np.eye(starts[-1])[starts[:-1] + np.array(list(errors))].sum(axis=1)
                used |= chosen.any(axis=0)
                chosen -= chosen.mean(axis=0)
                products += chosen.T @ chosen
                sums += chosen.T @ np.log(list(errors.values()))
    terms = np.where(used, np.linalg.solve(products + 0.1 * np.eye(len(sums)), sums), np.nan)
    rows = [
        {
            "model": contests[0].brief.name,
            "setting": key,
            "effect": float(np.expm1(np.nanmax(own) - np.nanmin(own))),
            "best": _brief(values[np.nanargmin(own)], values),
            "worst": _brief(values[np.nanargmax(own)], values),
        }
        for (key, values), own in zip(space.values.items(), np.split(terms, starts[1:-1]), strict=True)
        if np.isfinite(own).sum() > 1
    ]
    return sorted(rows, key=lambda row: -row["effect"])


def _brief(value: Any, choices: Sequence[Any]) -> str:
    """A list of inputs by what sets it apart from the other choices."""
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        return str(value)
    own = [each for each in value if not all(each in choice for choice in choices)]
    return f"with {', '.join(own)}" if own else "the fewest"
