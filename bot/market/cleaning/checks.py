"""Finding bars that must not be traded on.

A bar is judged by itself and the bars before it, so a backtest is denied exactly what the service would be.
The exception is a stretch on the wrong scale (a split or unit error): which side of the break is the wrong one can
depend on later bars, but the break says nothing about returns.
"""

from dataclasses import replace

import numpy as np

from bot.core.arrays import Flags, Floats, Ints
from bot.market.calendar import Calendar
from bot.market.split_ratio import is_near_whole_ratio
from bot.market.symbol_history import (
    ADJ_CLOSE,
    ALL_PRICES,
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
    findings_for,
)

# Sizes of moves are logs of price ratios. Holds and windows are counted in bars.
HUNDREDFOLD = np.log(100)
UNIT_TOLERANCE = 0.4  # the largest real move allowed for on the day of a unit error
_NEW_UNIT_BARS = 20  # a unit that lasts longer than this is taken for the right one

_SMALLEST_CHECKED_SPLIT = np.log(1.15)  # a smaller one looks like an ordinary move
_SMALLEST_WINDOWED_SPLIT = np.log(1.4)  # an error in a smaller one is looked for only on its own day
_SPLIT_WINDOW = 10  # on each side of the split
_LARGEST_NEWS = np.log(5)  # near a split, a larger move of the split's size is never put down to news

_JUMP = np.log(1.8)
# The limit in place of _JUMP if the day's range reaches back towards the old price, or its volume is unknown.
_JUMP_ON_WEAK_EVIDENCE = np.log(4)
_SPLIT_LIKE_TOLERANCE = 0.05
_SPLIT_LIKE_HOLD = 3
_WINDFALL = np.log(2.5)  # a rise that would earn a large false profit if it were wrong
_WINDFALL_HOLD = 15  # long enough for a simulated holding to become cash at its last good close
_USUAL_VOLUME_BARS = 20

_OPEN_SLACK, _CLOSE_SLACK = 1.02, 1.005  # auctions print a little outside the day's range
_WIDEST_RANGE = 20  # high over low


def flag_suspect_bars(history: SymbolHistory) -> SymbolHistory:
    """The history with a finding for each run of suspect bars, in place of those from any earlier check."""
    rechecked = SUSPECT - {FindingKind.CONFLICT}  # a conflict cannot be found again: its other rows are gone
    history = replace(history, findings=tuple(each for each in history.findings if each.kind not in rechecked))
    bad_price, bad_range = _bad_prices(history.values), _bad_ranges(history.values)
    found = findings_for(history.dates, bad_price, FindingKind.BAD_PRICE, "a price is missing, zero or negative")
    found += findings_for(
        history.dates, bad_range & ~bad_price, FindingKind.BAD_RANGE, "the range does not fit the open and close"
    )
    suspect = bad_price | bad_range | history.flagged({FindingKind.CONFLICT})
    # Each of these checks sees only the bars that have passed the ones before it.
    for kind, check, detail in (
        (FindingKind.SPLIT_ERROR, _split_errors, "prices are off by the ratio of a reported split"),
        (FindingKind.UNIT_ERROR, _unit_errors, "prices are 100 times off, as with pence and pounds"),
        (
            FindingKind.JUMP,
            _unconfirmed_jumps,
            "the price jumped with no surge in volume; later bars are used if it holds",
        ),
        (FindingKind.JUMP, _rises_of_close_alone, "the close jumped, and the adjusted close did not"),
    ):
        if not suspect.all():
            marked = np.zeros_like(suspect)
            marked[~suspect] = check(history.values[:, ~suspect] if suspect.any() else history.values)
            found += findings_for(history.dates, marked, kind, detail)
            suspect |= marked
    return history.with_findings(found)


def malformed(history: SymbolHistory) -> Flags:
    """The rows that are wrong whatever their neighbours hold."""
    return _bad_prices(history.values) | _bad_ranges(history.values) | history.flagged({FindingKind.CONFLICT})


def against_calendar(history: SymbolHistory, calendar: Calendar) -> list[Finding]:
    """Findings for trading days that have no bar, and for bars on days when the exchange was closed."""
    if not len(history):
        return []
    sessions = calendar.sessions(history.day(0), history.day(-1))
    missing, extra = ~np.isin(sessions, history.dates), ~np.isin(history.dates, sessions)
    return [
        *findings_for(sessions, missing, FindingKind.MISSING, f"{calendar.name} traded, but there is no bar"),
        *findings_for(
            history.dates, extra, FindingKind.CLOSED, f"{calendar.name} did not trade, so the bar is not used"
        ),
    ]


def _bad_prices(values: Floats) -> Flags:
    """Rows with a price that is not positive, or is missing. An open, high or low that was never given is no fault."""
    absent = np.isnan(values[ALL_PRICES])
    bad: Flags = (values[ALL_PRICES] <= 0).any(axis=0) | absent[ADJ_CLOSE]
    if absent.any():
        given_before = np.logical_or.accumulate(~absent, axis=1)
        bad |= (absent & given_before).any(axis=0)
    return bad


def _bad_ranges(values: Floats) -> Flags:
    """Rows whose high and low are the wrong way round, absurdly far apart, or do not enclose the open and close."""
    high, low = values[HIGH], values[LOW]
    bad: Flags = (low > high * (1 + 1e-6)) | (high > low * _WIDEST_RANGE)
    for price, slack in ((values[OPEN], _OPEN_SLACK), (values[CLOSE], _CLOSE_SLACK)):
        bad |= (price > high * slack) | (price * slack < low)
    return bad


def _moves(prices: Floats) -> Floats:
    """The log return into each row; 0 for the first."""
    logs = np.log(prices)
    return np.diff(logs, prepend=logs[0])


def _split_errors(values: Floats) -> Flags:
    """Rows that are adjusted wrongly for a reported split.

    Adjusted prices should not move on a split. A move of the split's own size, near it, is a break between two scales.
    The right scale is the commonest one from the split on.
    """
    wrong = np.zeros(values.shape[1], dtype=bool)
    splits = np.flatnonzero(values[SPLIT] > 0)
    if not len(splits):
        return wrong
    moves = _moves(values[ADJ_CLOSE])
    for row in splits.tolist():
        size = abs(np.log(values[SPLIT, row]))
        if size < _SMALLEST_CHECKED_SPLIT:
            continue
        reach = _SPLIT_WINDOW if size > _SMALLEST_WINDOWED_SPLIT else 0
        window = np.arange(max(row - reach, 0), min(row + reach + 1, len(wrong)))
        breaks = window[np.abs(np.abs(moves[window]) - size) < size / 5]  # within a fifth of the split's size
        may_be_news = len(breaks) == 1 and breaks[0] != row and size < _LARGEST_NEWS
        if may_be_news and _volume_surged(values, breaks[0], moves[breaks[0]]):
            continue
        steps = np.zeros(len(wrong), dtype=int)
        steps[breaks] = np.sign(moves[breaks])
        scales = steps.cumsum()  # each row's scale, as a power of the split's ratio
        wrong |= scales != _commonest(scales[row:])
    return wrong


def _unit_errors(values: Floats) -> Flags:
    """Rows that are 100 times off. The right unit is the latest that lasted a month, or else the commonest."""
    wrong = np.zeros(values.shape[1], dtype=bool)
    for prices in (values[CLOSE], values[ADJ_CLOSE]):
        moves = _moves(prices)
        if np.abs(moves).max() < HUNDREDFOLD - UNIT_TOLERANCE:
            continue
        steps = np.rint(moves / HUNDREDFOLD).astype(int)
        steps[np.abs(moves - steps * HUNDREDFOLD) > UNIT_TOLERANCE] = 0
        units = steps.cumsum()  # each row's unit, as a power of 100
        starts = np.append(0, np.flatnonzero(steps))  # the first row of each stretch in one unit
        lasting = starts[np.diff(starts, append=len(steps)) > _NEW_UNIT_BARS]
        right_unit = units[lasting[-1]] if len(lasting) else _commonest(units)
        wrong |= units != right_unit
    return wrong


def _unconfirmed_jumps(values: Floats) -> Flags:
    """The first rows after a jump on quiet volume, which is believed only once it has held for a while."""
    unconfirmed = np.zeros(values.shape[1], dtype=bool)
    moves = _moves(values[ADJ_CLOSE])
    row = 0  # the first row after the last jump's suspect ones
    for start in np.flatnonzero(np.abs(moves) > _JUMP).tolist():
        if start <= row:  # part of the last jump, or the way back from it
            continue
        row = start
        stop = min(start + _bars_to_confirm(moves[start]), len(unconfirmed))
        while row < stop and _is_unexplained(values, row, last_good=start - 1):
            unconfirmed[row] = True
            row += 1
    return unconfirmed


def _rises_of_close_alone(values: Floats) -> Flags:
    """The first rows after the close jumps up and the adjusted close does not.

    Holdings are valued at the close, so this would be a false profit. A payout can lower the close alone, but nothing
    real raises it alone.
    """
    unconfirmed = np.zeros(values.shape[1], dtype=bool)
    close_over_adjusted = values[CLOSE] / values[ADJ_CLOSE]
    for start in np.flatnonzero(_moves(values[CLOSE]) > _JUMP).tolist():
        hold = slice(start, start + _WINDFALL_HOLD)
        apart = np.log(close_over_adjusted[hold] / close_over_adjusted[start - 1]) > _JUMP / 2
        unconfirmed[hold] |= np.logical_and.accumulate(apart)  # until the two first come together again
    return unconfirmed


def _bars_to_confirm(move: float) -> int:
    if move > _WINDFALL:
        return _WINDFALL_HOLD
    return _SPLIT_LIKE_HOLD if is_split_like(move) else 1


def is_split_like(move: float) -> bool:
    """Whether a move is near a whole ratio, as a split that is yet to be reported would be."""
    return is_near_whole_ratio(np.exp(abs(move)), _SPLIT_LIKE_TOLERANCE)


def _is_unexplained(values: Floats, row: int, last_good: int) -> bool:
    """Whether the row is still a jump away from the last good close, with no surge in volume to account for it."""
    move = np.log(values[ADJ_CLOSE, row] / values[ADJ_CLOSE, last_good])
    # The move to the end of the day's range that is nearer the old price.
    least_move = move + np.log(values[HIGH if move < 0 else LOW, row] / values[CLOSE, row])
    whole_bar_jumped = abs(least_move) > _JUMP and least_move * move > 0
    has_volume = values[VOLUME, row] >= 0  # False for NaN
    limit = _JUMP if whole_bar_jumped and has_volume else _JUMP_ON_WEAK_EVIDENCE
    return bool(abs(move) > limit) and not _volume_surged(values, row, move)


def _volume_surged(values: Floats, row: int, move: float) -> bool:
    """Whether the shares traded tripled and the money traded doubled, as on real news.

    Shares alone would not do, because a split multiplies them too.
    """
    usual = np.median(values[VOLUME, max(row - _USUAL_VOLUME_BARS, 0) : row])
    needed = usual * max(3, 2 * np.exp(-move))
    return bool(values[VOLUME, row] > needed > 0)


def _commonest(levels: Ints) -> int:
    """The commonest value; of equally common ones, the earliest."""
    _, first, counts = np.unique(levels, return_index=True, return_counts=True)
    return int(levels[first[counts == counts.max()].min()])
