"""Finding bars that must not be traded on.

A bar is judged by itself and the bars before it, so a backtest is denied exactly what the service would be.
The exception is a stretch on the wrong scale (a split or unit error): which side of the break is the wrong one can
depend on later bars, but the break says nothing about returns.
"""

from dataclasses import replace

import numpy as np

from bot.core.arrays import Flags, Floats, Ints
from bot.market.calendar import Calendar
from bot.market.symbol_history import (
    ADJ_CLOSE,
    CLOSE,
    HIGH,
    LOW,
    OPEN,
    SPLIT,
    SUSPECT,
    VOLUME,
    Finding,
    FindingKind,
    SymbolHistory,
    runs,
)

HUNDREDFOLD = np.log(100)
UNIT_TOLERANCE = 0.4  # the real move on the day of a unit error, in log terms
_NEW_UNIT_DAYS = 20
_SPLIT_WINDOW = 10
_JUMP = np.log(1.8)
_SPLIT_LIKE_HOLD = 3
_WINDFALL = np.log(2.5)
_WINDFALL_HOLD = 15  # long enough for a simulated holding to become cash at its last good close
_OPEN_SLACK, _CLOSE_SLACK = 1.02, 1.005  # auctions print a little outside the day's range
_WIDEST_RANGE = 20


def checked(history: SymbolHistory) -> SymbolHistory:
    """The history with its suspect bars among its findings."""
    history = replace(
        history, findings=tuple(f for f in history.findings if f.kind not in SUSPECT - {FindingKind.CONFLICT})
    )
    bad_price, bad_range = _bad_prices(history.values), _bad_ranges(history.values)
    found = runs(history.dates, bad_price, FindingKind.BAD_PRICE, "a price is missing, zero or negative")
    found += runs(
        history.dates, bad_range & ~bad_price, FindingKind.BAD_RANGE, "the range does not fit the open and close"
    )
    suspect = bad_price | bad_range | history.under({FindingKind.CONFLICT})
    for kind, check, detail in (
        (FindingKind.SPLIT_ERROR, _split_errors, "prices are off by the ratio of a reported split"),
        (FindingKind.UNIT_ERROR, _unit_errors, "prices are 100 times off, as with pence and pounds"),
        (
            FindingKind.JUMP,
            _unconfirmed_jumps,
            "the price jumped with no surge in volume; later bars are used if it holds",
        ),
        (FindingKind.JUMP, _unmatched_rises, "the close jumped, and the adjusted close did not"),
    ):
        if not suspect.all():
            marked = np.zeros_like(suspect)
            marked[~suspect] = check(history.values[:, ~suspect] if suspect.any() else history.values)
            found += runs(history.dates, marked, kind, detail)
            suspect |= marked
    return history.noting(found)


def malformed(history: SymbolHistory) -> Flags:
    """The rows that are wrong whatever their neighbours hold."""
    return _bad_prices(history.values) | _bad_ranges(history.values) | history.under({FindingKind.CONFLICT})


def against_calendar(history: SymbolHistory, calendar: Calendar) -> list[Finding]:
    if not len(history):
        return []
    sessions = calendar.sessions(history.day(0), history.day(-1))
    missing, extra = ~np.isin(sessions, history.dates), ~np.isin(history.dates, sessions)
    return [
        *runs(sessions, missing, FindingKind.MISSING, f"{calendar.name} traded, but there is no bar"),
        *runs(history.dates, extra, FindingKind.CLOSED, f"{calendar.name} did not trade, so the bar is not used"),
    ]


def _bad_prices(values: Floats) -> Flags:
    """A source may lack opens, highs or lows altogether, but not lose one that it used to give."""
    absent = np.isnan(values[: ADJ_CLOSE + 1])
    bad: Flags = (values[: ADJ_CLOSE + 1] <= 0).any(axis=0) | absent[ADJ_CLOSE]
    if absent.any():
        bad |= (absent & np.logical_or.accumulate(~absent, axis=1)).any(axis=0)
    return bad


def _bad_ranges(values: Floats) -> Flags:
    high, low = values[HIGH], values[LOW]
    bad: Flags = (low > high * (1 + 1e-6)) | (high > low * _WIDEST_RANGE)
    for price, slack in ((values[OPEN], _OPEN_SLACK), (values[CLOSE], _CLOSE_SLACK)):
        bad |= (price > high * slack) | (price * slack < low)
    return bad


def _moves(prices: Floats) -> Floats:
    logs = np.log(prices)
    return np.diff(logs, prepend=logs[0])


def _split_errors(values: Floats) -> Flags:
    """Near a split, a move of the split's own size starts or ends a stretch that is adjusted wrongly."""
    wrong = np.zeros(values.shape[1], dtype=bool)
    splits = np.flatnonzero(values[SPLIT] > 0)
    moves = _moves(values[ADJ_CLOSE]) if len(splits) else np.zeros(0)
    for row in splits.tolist():
        size = abs(np.log(values[SPLIT, row]))
        if size < np.log(1.15):
            continue
        reach = _SPLIT_WINDOW if size > np.log(1.4) else 0
        window = np.arange(max(row - reach, 0), min(row + reach + 1, len(wrong)))
        breaks = window[np.abs(np.abs(moves[window]) - size) < size / 5]
        if len(breaks) == 1 and breaks[0] != row and size < np.log(5) and _surged(values, breaks[0], moves[breaks[0]]):
            continue  # news that happened to be the split's size
        steps = np.zeros(len(wrong), dtype=int)
        steps[breaks] = np.sign(moves[breaks])
        levels = steps.cumsum()
        wrong |= levels != _commonest(levels[row:])
    return wrong


def _unit_errors(values: Floats) -> Flags:
    """The right unit is the latest that lasted a month, or else the commonest."""
    wrong = np.zeros(values.shape[1], dtype=bool)
    for prices in (values[CLOSE], values[ADJ_CLOSE]):
        moves = _moves(prices)
        if np.abs(moves).max() < HUNDREDFOLD - UNIT_TOLERANCE:
            continue
        steps = np.rint(moves / HUNDREDFOLD).astype(int)
        steps[np.abs(moves - steps * HUNDREDFOLD) > UNIT_TOLERANCE] = 0
        levels = steps.cumsum()
        starts = np.append(0, np.flatnonzero(steps))
        lasting = starts[np.diff(starts, append=len(steps)) > _NEW_UNIT_DAYS]
        wrong |= levels != (levels[lasting[-1]] if len(lasting) else _commonest(levels))
    return wrong


def _unconfirmed_jumps(values: Floats) -> Flags:
    """A jump on quiet volume is believed only once it has held for a while."""
    held = np.zeros(values.shape[1], dtype=bool)
    moves, settled = _moves(values[ADJ_CLOSE]), 0
    for start in np.flatnonzero(np.abs(moves) > _JUMP).tolist():
        if start <= settled:
            continue
        settled, stop = start, min(start + _days_to_confirm(moves[start]), len(held))
        while settled < stop and _is_unexplained(values, settled, start - 1):
            held[settled] = True
            settled += 1
    return held


def _unmatched_rises(values: Floats) -> Flags:
    """Holdings are valued at the close. A payout can lower it alone, but nothing real raises it alone."""
    held = np.zeros(values.shape[1], dtype=bool)
    gap = values[CLOSE] / values[ADJ_CLOSE]
    for start in np.flatnonzero(_moves(values[CLOSE]) > _JUMP).tolist():
        apart = np.log(gap[start : start + _WINDFALL_HOLD] / gap[start - 1]) > _JUMP / 2
        held[start : start + _WINDFALL_HOLD] |= np.logical_and.accumulate(apart)
    return held


def _days_to_confirm(move: float) -> int:
    if move > _WINDFALL:
        return _WINDFALL_HOLD
    return _SPLIT_LIKE_HOLD if is_split_like(move) else 1


def is_split_like(move: float) -> bool:
    """Near a whole ratio, as a split that is yet to be reported would be."""
    factor = np.exp(abs(move))
    return bool(abs(factor / round(factor) - 1) < 0.05)


def _is_unexplained(values: Floats, row: int, last_good: int) -> bool:
    move = np.log(values[ADJ_CLOSE, row] / values[ADJ_CLOSE, last_good])
    nearest = move + np.log(values[HIGH if move < 0 else LOW, row] / values[CLOSE, row])
    has_volume = values[VOLUME, row] >= 0
    traded_its_way_there = not (has_volume and abs(nearest) > _JUMP and nearest * move > 0)
    return bool(abs(move) > (np.log(4) if traded_its_way_there else _JUMP)) and not _surged(values, row, move)


def _surged(values: Floats, row: int, move: float) -> bool:
    """Real news multiplies the money traded. A split multiplies only the shares."""
    usual = np.median(values[VOLUME, max(row - 20, 0) : row])
    return bool(values[VOLUME, row] > usual * max(3, 2 * np.exp(-move)) > 0)


def _commonest(levels: Ints) -> int:
    """Of equally common levels, the earliest."""
    _, first, counts = np.unique(levels, return_index=True, return_counts=True)
    return int(levels[first[counts == counts.max()].min()])
