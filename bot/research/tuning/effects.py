"""Which settings mattered: the main effect of each on the validation loss, by ridge regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.research.tuning.search import Search
from bot.research.tuning.search_space import Candidate

_RIDGE_PENALTY = 0.1  # without it there is no unique solution, as each setting's one-hot columns sum to a constant


def effect_rows(searches: Sequence[Search]) -> list[dict[str, Any]]:
    """A row for each setting that was scored at two values or more, from all the searches of one model.

    Its effect is how much larger the loss is at its worst value than at its best, with the other settings held
    equal: 0.05 is 5% larger.
    """
    setup = searches[0].setup
    rows: list[dict[str, Any]] = []
    for (setting, values), coefficients in zip(setup.space.values.items(), _coefficients(searches), strict=True):
        if np.isfinite(coefficients).sum() > 1:
            rows.append(
                {
                    "model": setup.model,
                    "setting": setting,
                    "effect": float(np.expm1(np.nanmax(coefficients) - np.nanmin(coefficients))),
                    "best": _describe(values[np.nanargmin(coefficients)], values),
                    "worst": _describe(values[np.nanargmax(coefficients)], values),
                }
            )
    return sorted(rows, key=lambda row: -row["effect"])


def _coefficients(searches: Sequence[Search]) -> list[Floats]:
    """For each setting, what each of its values adds to the log of the loss. NaN for a value that was never scored.

    The regression has a row for each candidate on each fold, and a one-hot column for each value of each setting.
    """
    sizes = searches[0].setup.space.sizes
    column_count = sum(sizes)
    first_columns = np.cumsum((0, *sizes[:-1]))  # where each setting's columns begin
    # The normal equations, X'X and X'y, are summed fold by fold.
    xtx, xty = np.zeros((column_count, column_count)), np.zeros(column_count)
    was_scored = np.zeros(column_count, bool)
    for search in searches:
        for number in range(len(search.folds)):
            losses = _fold_losses(search, number)
            if not losses:
                continue
            one_hot = np.zeros((len(losses), column_count))
            for row, candidate in enumerate(losses):
                one_hot[row, first_columns + candidate] = 1
            was_scored |= one_hot.any(axis=0)
            # Centring compares candidates only within a fold, so that a calm or a stormy one favours no value.
            centred = one_hot - one_hot.mean(axis=0)
            xtx += centred.T @ centred
            xty += centred.T @ np.log(list(losses.values()))
    coefficients = np.linalg.solve(xtx + _RIDGE_PENALTY * np.eye(column_count), xty)
    return np.split(np.where(was_scored, coefficients, np.nan), first_columns[1:])


def _fold_losses(search: Search, number: int) -> dict[Candidate, float]:
    """The loss of each candidate that has one on this fold."""
    asked = [candidate for candidate, fold_numbers in search.tried.items() if number in fold_numbers]
    losses = {candidate: search.total_loss(candidate, [search.folds[number]]) for candidate in asked}
    return {candidate: loss for candidate, loss in losses.items() if 0 < loss < math.inf}


def _describe(value: Any, choices: Sequence[Any]) -> str:
    """A value as text. A list of inputs is long, so only the names that not every choice has are shown."""
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        return str(value)
    distinctive = [name for name in value if not all(name in choice for choice in choices)]
    return f"with {', '.join(distinctive)}" if distinctive else "the fewest"
