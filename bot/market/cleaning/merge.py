"""Laying a source's fresh answer over the stored copy, without letting it spoil what was good."""

from dataclasses import replace

import numpy as np

from bot.core.arrays import Flags, Floats, Ints
from bot.market.cleaning.checks import HUNDREDFOLD, UNIT_TOLERANCE, flag_suspect_bars, is_split_like, malformed
from bot.market.symbol_history import (
    ACTIONS,
    ADJ_CLOSE,
    CLOSE,
    DIVIDEND,
    OHLC,
    SPLIT,
    SUSPECT,
    VOLUME,
    FindingKind,
    SymbolHistory,
    concatenate,
    findings_for,
)

_SAME_PRICE = 2e-5  # relative; vendors round the same price differently from one answer to the next
_FALSE_JUMP = np.log(1.15)  # a revision that makes one day's move larger by this much is not believed
_MOST_STRAY_BARS = 3  # this many bad bars are replaced by their stored copies; more refuse the whole revision


class RevisionRefused(Exception):
    """The fresh answer is worse than the stored copy."""


def overlap_matches(stored: SymbolHistory, fresh: SymbolHistory) -> bool:
    """Whether `fresh` just continues `stored`: their shared days have the same closes, and no action is new."""
    stored_rows, fresh_rows = _shared_rows(stored, fresh)
    before, after = stored.values[:, stored_rows], fresh.values[:, fresh_rows]
    same_closes = np.allclose(before[[CLOSE, ADJ_CLOSE]], after[[CLOSE, ADJ_CLOSE]], rtol=_SAME_PRICE, atol=0)
    has_new_action = (fresh.values[ACTIONS] > 0).sum() > (before[ACTIONS] > 0).sum()
    return len(stored_rows) > 0 and same_closes and not has_new_action


def merge(stored: SymbolHistory, fresh: SymbolHistory) -> SymbolHistory:
    """The fresh bars, checked, with stored ones wherever they are absent or broken. Raises RevisionRefused."""
    good = ~stored.flagged(SUSPECT)
    if not good.any():
        return flag_suspect_bars(fresh)
    stored_rows, fresh_rows = _shared_rows(stored, fresh)
    comparable = good[stored_rows] & ~malformed(fresh)[fresh_rows]
    if not comparable.any():
        raise RevisionRefused("it shares no sound bar with the stored history")
    # Reference days are the shared days that are sound in both. They show how the two histories' bases relate.
    is_reference = comparable.copy()
    is_reference[comparable] = ~_stray_bars(stored, fresh, stored_rows[comparable], fresh_rows[comparable])
    # Keep the stored bars from before the fresh ones begin, and the good ones that have no sound fresh counterpart.
    kept = good | (stored.dates < fresh.dates[0])
    kept[stored_rows] = good[stored_rows] & ~is_reference
    if kept.any():
        fresh = _with_stored_bars(stored, fresh, kept, stored_rows[is_reference], fresh_rows[is_reference])
    merged = flag_suspect_bars(fresh)
    misadjusted = merged.dates[merged.flagged({FindingKind.SPLIT_ERROR})]
    if len(misadjusted) and np.isin(misadjusted, stored.dates[good]).sum() > _MOST_STRAY_BARS:
        raise RevisionRefused(f"its prices up to {misadjusted[-1]} are not adjusted for a split that it reports")
    return merged


def refuse_if_worse(stored: SymbolHistory, fresh: SymbolHistory) -> None:
    """Raise RevisionRefused if `fresh`, which is to replace `stored` whole, has even one stray bar."""
    stored_rows, fresh_rows = _shared_rows(stored, fresh)
    comparable = ~stored.flagged(SUSPECT)[stored_rows] & ~malformed(fresh)[fresh_rows]
    if not comparable.any():
        return
    stored_rows, fresh_rows = stored_rows[comparable], fresh_rows[comparable]
    stray_days = fresh.dates[fresh_rows[_stray_bars(stored, fresh, stored_rows, fresh_rows)]]
    if len(stray_days):
        raise RevisionRefused(f"its price on {stray_days[0]} is far from the stored one")


def _shared_rows(stored: SymbolHistory, fresh: SymbolHistory) -> tuple[Ints, Ints]:
    """The rows, in each, of the days that both have."""
    places = fresh.dates.searchsorted(stored.dates)
    stored_rows = np.flatnonzero(places < len(fresh))
    stored_rows = stored_rows[fresh.dates[places[stored_rows]] == stored.dates[stored_rows]]
    return stored_rows, places[stored_rows]


def _stray_bars(stored: SymbolHistory, fresh: SymbolHistory, stored_rows: Ints, fresh_rows: Ints) -> Flags:
    """For each shared day, whether the fresh price has strayed from the stored one by more than a change of basis.

    A split or dividend rescales past prices and leaves their daily moves alone, so a move that has grown is false.
    Raises RevisionRefused if more than a few isolated bars are at fault.
    """
    stray = np.zeros(len(stored_rows), dtype=bool)
    for column in (CLOSE, ADJ_CLOSE):
        before, after = np.log(stored.values[column, stored_rows]), np.log(fresh.values[column, fresh_rows])
        revision = after - before  # for each shared day, the log of the fresh price over the stored one
        if np.abs(revision).max() < _FALSE_JUMP / 2:
            continue
        rescaling = np.median(revision)  # the change of basis, which most days share
        # From one shared day to the next, a new jump is a step in the revision that makes the price's move larger.
        is_new_jump = (np.abs(np.diff(revision)) > _FALSE_JUMP) & (np.abs(np.diff(after)) > np.abs(np.diff(before)))
        if is_new_jump.any():
            revised_unlike_rest = np.abs(revision - rescaling) > _FALSE_JUMP / 2
            # The days that only `fresh` has follow on from the last shared day. If that day was revised unlike the
            # rest, nothing shows which basis they are on.
            new_days_are_sound = not revised_unlike_rest[-1]
            only_last_revised = (
                revised_unlike_rest[-1] and not revised_unlike_rest[-2] and abs(rescaling) < _FALSE_JUMP / 2
            )
            next_row = fresh_rows[-1] + 1
            if only_last_revised and next_row < len(fresh):
                # Either version of that one bar may be the wrong one, so the next day's price decides.
                stored_was_right = _is_nearer_stored(fresh.values[column, next_row], before[-1], after[-1])
                revised_unlike_rest[-1] = stored_was_right  # otherwise the fresh bar is a correction, and no stray
                # But a "correction" by a whole ratio may be a split that has reached only the latest rows.
                new_days_are_sound = stored_was_right or not is_split_like(revision[-1])
            stray |= revised_unlike_rest
            if not new_days_are_sound or stray.sum() > _MOST_STRAY_BARS:
                day = fresh.dates[fresh_rows[is_new_jump.argmax() + 1]]
                raise RevisionRefused(
                    f"it has a new jump on {day}, as when a split adjustment is lost or a unit is wrong"
                )
        reports_new_split = (fresh.values[SPLIT] > 0).sum() > (stored.values[SPLIT, stored_rows] > 0).sum()
        if abs(abs(rescaling) - HUNDREDFOLD) < UNIT_TOLERANCE / 4 and not reports_new_split:
            raise RevisionRefused("its prices are 100 times off the stored ones, and it reports no split")
    return stray


def _is_nearer_stored(price: float, log_stored: float, log_fresh: float) -> bool:
    """Whether `price` is nearer to the stored version of a price than to the fresh one, on a log scale."""
    midway = np.exp((log_stored + log_fresh) / 2)
    return bool((price > midway) != (log_fresh > log_stored))


def _with_stored_bars(
    stored: SymbolHistory, fresh: SymbolHistory, kept: Flags, stored_references: Ints, fresh_references: Ints
) -> SymbolHistory:
    """`fresh` with the `kept` rows of `stored` put in, and with the findings of both that still apply."""
    patch = _rebased(stored, fresh, np.flatnonzero(kept), stored_references, fresh_references)
    rest = fresh.take(~np.isin(fresh.dates, patch.dates))
    earlier = [each for each in stored.findings if each.last < fresh.day(0) and each.kind != FindingKind.REFUSED]
    gaps = kept & (stored.dates >= fresh.dates[0]) & (stored.dates <= fresh.dates[-1])
    filled = findings_for(stored.dates, gaps, FindingKind.KEPT, "the source now has no sound bar for the day")
    # A conflict between fresh rows is over once the stored bar has taken their place.
    standing = [
        each
        for each in fresh.findings
        if each.kind != FindingKind.CONFLICT or np.datetime64(each.last) not in patch.dates
    ]
    return replace(concatenate(patch, rest), findings=(*earlier, *filled, *standing))


def _rebased(
    stored: SymbolHistory, fresh: SymbolHistory, rows: Ints, stored_references: Ints, fresh_references: Ints
) -> SymbolHistory:
    """These stored rows on the fresh basis. Each is rescaled as the next reference day was, or else as the last."""
    reference = np.minimum(stored_references.searchsorted(rows), len(stored_references) - 1)

    def rescaling(column: int) -> Floats:
        ratio = fresh.values[column, fresh_references[reference]] / stored.values[column, stored_references[reference]]
        return np.where(np.abs(ratio - 1) < _SAME_PRICE, 1, ratio)

    patch, scale = stored.take(rows), rescaling(CLOSE)
    patch.values[OHLC] *= scale
    patch.values[DIVIDEND] *= scale
    patch.values[VOLUME] /= scale
    patch.values[ADJ_CLOSE] *= rescaling(ADJ_CLOSE)
    return patch
