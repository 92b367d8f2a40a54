"""The limits and brakes between a strategy's weights and a book's targets."""

import numpy as np

from bot.core.arrays import Flags, Floats, Ints
from bot.core.config import Limits
from bot.trade.book import Book
from bot.trade.reasons import Reason

DEFAULT_MAX_WEIGHT = 0.25
_ROUNDING = 1e-9


def trip_brakes(book: Book, limits: Limits) -> None:
    """Judge the brakes at the close, and start the cooling-off periods. Doing so twice changes nothing."""
    if limits.stop_loss is not None:
        # Distributions count, or a spin-off would look like a crash.
        fallen = (book.shares > 0) & (book.values + book.income <= book.cost * (1 - limits.stop_loss))
        book.cool_off = np.where(fallen & (book.cool_off == 0), limits.cool_off_days, book.cool_off)
    if limits.max_drawdown is not None and book.equity <= book.peak * (1 - limits.max_drawdown):
        book.cool_off_all, book.peak = limits.cool_off_days, book.equity


def limit_weights(
    book: Book, current: Floats, wanted: Floats, frozen: Flags, listed: int, limits: Limits, reasons: Ints
) -> Floats:
    """The targets. The first `listed` symbols are the configured ones. Notes in `reasons` each limit that bites."""
    target = wanted
    if (total := float(target.sum())) > 1 + _ROUNDING:
        reasons[target > 0] |= Reason.FITTED
        target = target / total

    largest = limits.max_weight or max(DEFAULT_MAX_WEIGHT, 1 / max(listed - int(np.count_nonzero(frozen[:listed])), 1))
    if target.max() > largest + _ROUNDING:
        # A holding that has only drifted up, and that the strategy leaves alone, is not trimmed.
        capped = (target > largest + _ROUNDING) & (target != current)
        reasons[capped] |= Reason.MAX_WEIGHT
        target = np.where(capped, largest, target)

    if limits.stop_loss is not None:
        reasons[book.cool_off > 0] |= Reason.STOP_LOSS
        target = target * (book.cool_off == 0)
    if limits.max_drawdown is not None and book.cool_off_all:
        reasons[(target > 0) | (current > 0)] |= Reason.DRAWDOWN
        target = np.zeros_like(target)

    stuck = current * frozen
    room, reason = 1.0, Reason.FITTED
    if limits.capital is not None and limits.capital < book.spendable:
        room, reason = limits.capital / book.spendable, Reason.CAPITAL
    room = max(room - float(stuck.sum()), 0.0)
    if (total := float(target.sum())) > room + _ROUNDING:
        reasons[target > 0] |= reason
        target = target * (room / total)
    return target + stuck
