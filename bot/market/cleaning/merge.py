"""Laying a source's fresh answer over the stored copy, without letting it spoil what was good."""

from dataclasses import replace

import numpy as np

from bot.core.arrays import Flags, Floats, Ints
from bot.market.cleaning.checks import HUNDREDFOLD, UNIT_TOLERANCE, checked, is_split_like, malformed
from bot.market.symbol_history import (
    ADJ_CLOSE,
    CLOSE,
    DIVIDEND,
    SPLIT,
    SUSPECT,
    VOLUME,
    FindingKind,
    SymbolHistory,
    joined,
    runs,
)

_SAME_PRICE = 2e-5
_FALSE_JUMP = np.log(1.15)
_STRAY_BARS = 3


class RevisionRefused(Exception):
    """The fresh answer is worse than the stored copy."""


def agrees(stored: SymbolHistory, fresh: SymbolHistory) -> bool:
    """Do they overlap, on the same basis, with no action that the stored copy has yet to take in?"""
    old, new = _common(stored, fresh)
    before, after = stored.values[:, old], fresh.values[:, new]
    same = np.allclose(before[[CLOSE, ADJ_CLOSE]], after[[CLOSE, ADJ_CLOSE]], rtol=_SAME_PRICE, atol=0)
    return len(old) > 0 and same and (fresh.values[SPLIT:] > 0).sum() <= (before[SPLIT:] > 0).sum()


def merge(stored: SymbolHistory, fresh: SymbolHistory) -> SymbolHistory:
    """The fresh bars, checked, with the stored ones where they are absent or broken. Raises Refused."""
    good = ~stored.under(SUSPECT)
    if not good.any():
        return checked(fresh)
    old, new = _common(stored, fresh)
    comparable = good[old] & ~malformed(fresh)[new]
    stray = np.zeros_like(comparable)
    if not comparable.any():
        raise RevisionRefused("it shares no sound bar with the stored history")
    stray[comparable] = _stray_bars(stored, fresh, old[comparable], new[comparable])
    anchors = comparable & ~stray
    spoilt = good[old] & ~anchors
    kept = good | (stored.dates < fresh.dates[0])
    kept[old[~spoilt]] = False
    if kept.any():
        gaps = kept & (stored.dates >= fresh.dates[0]) & (stored.dates <= fresh.dates[-1])
        found = runs(stored.dates, gaps, FindingKind.KEPT, "the source now has no sound bar for the day")
        earlier = [each for each in stored.findings if each.last < fresh.day(0) and each.kind != FindingKind.REFUSED]
        patch = _rebased(stored, fresh, np.flatnonzero(kept), old[anchors], new[anchors])
        rest = fresh.take(~np.isin(fresh.dates, patch.dates))
        standing = [
            each
            for each in fresh.findings
            if each.kind != FindingKind.CONFLICT or np.datetime64(each.last) not in patch.dates
        ]
        fresh = replace(joined(patch, rest), findings=(*earlier, *found, *standing))
    merged = checked(fresh)
    misadjusted = merged.dates[merged.under({FindingKind.SPLIT_ERROR})]
    if len(misadjusted) and np.isin(misadjusted, stored.dates[good]).sum() > _STRAY_BARS:
        raise RevisionRefused(f"its prices up to {misadjusted[-1]} are not adjusted for a split that it reports")
    return merged


def refuse_if_worse(stored: SymbolHistory, fresh: SymbolHistory) -> None:
    """For a history that is to replace the stored one whole. Raises Refused."""
    old, new = _common(stored, fresh)
    comparable = ~stored.under(SUSPECT)[old] & ~malformed(fresh)[new]
    if comparable.any() and (stray := _stray_bars(stored, fresh, old[comparable], new[comparable])).any():
        raise RevisionRefused(f"its price on {fresh.dates[new[comparable][stray][0]]} is far from the stored one")


def _common(stored: SymbolHistory, fresh: SymbolHistory) -> tuple[Ints, Ints]:
    """The rows, in each, of the days that both have."""
    rows = fresh.dates.searchsorted(stored.dates)
    old = np.flatnonzero(rows < len(fresh))
    old = old[fresh.dates[rows[old]] == stored.dates[old]]
    return old, rows[old]


def _stray_bars(stored: SymbolHistory, fresh: SymbolHistory, old: Ints, new: Ints) -> Flags:
    """A split or dividend rescales the past and leaves its moves alone. A move that has grown is false."""
    stray = np.zeros(len(old), dtype=bool)
    for column in (CLOSE, ADJ_CLOSE):
        before, after = np.log(stored.values[column, old]), np.log(fresh.values[column, new])
        shift = after - before
        if np.abs(shift).max() < _FALSE_JUMP / 2:
            continue
        grown = (np.abs(np.diff(shift)) > _FALSE_JUMP) & (np.abs(np.diff(after)) > np.abs(np.diff(before)))
        usual = np.median(shift)
        if grown.any():
            moved = np.abs(shift - usual) > _FALSE_JUMP / 2
            is_settled = not moved[-1]
            if moved[-1] and not moved[-2] and abs(usual) < _FALSE_JUMP / 2 and new[-1] + 1 < len(fresh):
                # The last stored bar alone has changed. The bar after it shows which of the two was right.
                midway = np.exp((before[-1] + after[-1]) / 2)
                moved[-1] = (fresh.values[column, new[-1] + 1] > midway) != (shift[-1] > 0)
                is_settled = moved[-1] or not is_split_like(shift[-1])
            stray |= moved
            if not is_settled or stray.sum() > _STRAY_BARS:
                day = fresh.dates[new[grown.argmax() + 1]]
                raise RevisionRefused(
                    f"it has a new jump on {day}, as when a split adjustment is lost or a unit is wrong"
                )
        reports_split = (fresh.values[SPLIT] > 0).sum() > (stored.values[SPLIT, old] > 0).sum()
        if abs(abs(usual) - HUNDREDFOLD) < UNIT_TOLERANCE / 4 and not reports_split:
            raise RevisionRefused("its prices are 100 times off the stored ones, and it reports no split")
    return stray


def _rebased(stored: SymbolHistory, fresh: SymbolHistory, rows: Ints, old: Ints, new: Ints) -> SymbolHistory:
    """Stored rows on the fresh basis, each by the next day that both have (or else the last)."""
    anchor = np.minimum(old.searchsorted(rows), len(old) - 1)

    def change(column: int) -> Floats:
        ratio = fresh.values[column, new[anchor]] / stored.values[column, old[anchor]]
        return np.where(np.abs(ratio - 1) < _SAME_PRICE, 1, ratio)

    patch, scale = stored.take(rows), change(CLOSE)
    patch.values[: CLOSE + 1] *= scale
    patch.values[DIVIDEND] *= scale
    patch.values[VOLUME] /= scale
    patch.values[ADJ_CLOSE] *= change(ADJ_CLOSE)
    return patch
