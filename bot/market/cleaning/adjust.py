"""Bringing a history onto one basis: prices adjusted for splits, and `adj_close` for dividends too."""

from dataclasses import replace

import numpy as np

from bot.core.arrays import Flags, Floats
from bot.market.symbol_history import ADJ_CLOSE, CLOSE, DIVIDEND, SPLIT, VOLUME, Finding, FindingKind, SymbolHistory

_CLEAR_SPLIT = np.log(1.2)  # a smaller one can hide in a day's ordinary move
_RATIO_TOLERANCE = 1e-3
_NEARBY = 20  # bars
_ROUNDING = 1e-4
_LARGE_DIVIDEND = 0.2


def adjust(history: SymbolHistory, *, dividends_in_close: bool = False) -> SymbolHistory:
    """A file's bars, whether it holds prices as traded or adjusted ones.

    `dividends_in_close` says that closes which take in the splits take in the dividends too.
    """
    values = history.values.copy()
    had_adjusted = not np.isnan(values[ADJ_CLOSE]).all()
    if not had_adjusted:
        values[ADJ_CLOSE] = values[CLOSE]
    rows = np.flatnonzero(values[SPLIT, 1:] > 0) + 1
    as_traded = np.zeros(0, dtype=bool)
    if len(rows):
        with np.errstate(divide="ignore", invalid="ignore"):
            fall, adjusted_fall = np.log(values[[CLOSE, ADJ_CLOSE]][:, rows - 1] / values[[CLOSE, ADJ_CLOSE]][:, rows])
        size = np.log(values[SPLIT, rows])
        only_in_close = _nearer(fall - adjusted_fall, size)
        as_traded = only_in_close | _shows_splits(fall, size)
        for row, in_adjusted in zip(rows[as_traded], ~only_in_close[as_traded], strict=True):
            values[: (ADJ_CLOSE if in_adjusted else CLOSE) + 1, :row] /= values[SPLIT, row]
            values[DIVIDEND, :row] /= values[SPLIT, row]
            values[VOLUME, :row] *= values[SPLIT, row]
    if had_adjusted:
        _adjust_for_implied_splits(values)
    if not had_adjusted and dividends_in_close and not as_traded.any():
        values[DIVIDEND] = np.nan
    adjusted = add_missing_dividends(replace(history, values=values))
    return adjusted if had_adjusted else replace(adjusted, findings=history.findings)


def add_missing_dividends(history: SymbolHistory) -> SymbolHistory:
    """Put into `adj_close` each reported dividend that it lacks: returns and payouts are both read from it."""
    rows = np.flatnonzero(history.values[DIVIDEND, 1:] > 0) + 1
    if not len(rows):
        return history
    close, dividend = history.values[CLOSE], history.values[DIVIDEND]
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = history.values[ADJ_CLOSE] / close
        share = dividend[rows] / close[rows - 1]
        # Sources sometimes adjust a day before or after the date that they report.
        spans = [(rows - 1, rows), (np.maximum(rows - 2, 0), np.minimum(rows + 1, len(close) - 1))]
        taken = np.fmax(*(np.abs(1 - factor[before] / factor[after]) for before, after in spans))
        fall = 1 - close[rows] / close[rows - 1]
    credible = (share < _LARGE_DIVIDEND) | ((share < 1) & (fall > share / 2))
    lacking = credible & (share > _ROUNDING) & (taken < share / 10)
    if not lacking.any():
        return history
    values, found = history.values.copy(), []
    for row, part in zip(rows[lacking], share[lacking], strict=True):
        values[ADJ_CLOSE, :row] *= 1 - part
        detail = f"the adjusted close lacked the dividend of {dividend[row]:g}, and now has it"
        found.append(Finding(history.day(row), history.day(row), FindingKind.DIVIDEND_ADDED, detail))
    return replace(history, values=values).noting(found)


def _adjust_for_implied_splits(values: Floats) -> None:
    """Closes as traded beside adjusted ones, with no split column: a split is where the two part by its ratio."""
    with np.errstate(divide="ignore", invalid="ignore"):
        fall, adjusted_fall = -np.diff(np.log(values[[CLOSE, ADJ_CLOSE]]), prepend=np.nan)
        size = fall - adjusted_fall
    parts = np.isfinite(size) & (np.abs(size) > _CLEAR_SPLIT)
    for row in np.flatnonzero(parts & (np.abs(adjusted_fall) < np.abs(size) / 2)):
        before, after = slice(max(row - _NEARBY, 0), row), slice(row, row + _NEARBY)
        near = slice(before.start, after.stop)
        # One that is undone, or lies beside a reported split, is an error for the checks to judge.
        if parts[near].sum() > 1 or (values[SPLIT, near] > 0).any() or not (ratio := _as_split(size[row])):
            continue
        if values[DIVIDEND, row] > values[CLOSE, row - 1] / 10:
            continue
        with np.errstate(divide="ignore", invalid="ignore"):
            growth = np.log(np.median(values[VOLUME, after]) / np.median(values[VOLUME, before]))
        if _nearer(growth, size[row]):  # some vendors adjust the volume, though not the prices
            values[VOLUME, :row] *= ratio
        values[: CLOSE + 1, :row] /= ratio
        values[DIVIDEND, :row] /= ratio
        values[SPLIT, row] = ratio


def _as_split(size: float) -> float | None:
    """New shares per old, if the log size is a whole ratio. Real spin-offs have come within 0.01% of 3:2."""
    factor = float(np.exp(abs(size)))
    whole = round(factor)
    if abs(whole / factor - 1) > _RATIO_TOLERANCE or whole == 100:  # that is a change of unit
        return None
    return whole if size > 0 else 1 / whole


def _nearer(fall: Floats, size: Floats) -> Flags:
    """Is each log fall nearer to its split's size than to none?"""
    return np.abs(fall - size) < np.abs(fall)


def _shows_splits(fall: Floats, size: Floats) -> Flags:
    """A clear split speaks for itself. Small ones go with the evidence of all the file's splits."""
    together = np.nansum((fall - size) ** 2) < np.nansum(fall**2)
    return np.where(np.abs(size) >= _CLEAR_SPLIT, _nearer(fall, size), together)
