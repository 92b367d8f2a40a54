"""Round trips: the ones worth a look, and what they all came to."""

from collections.abc import Sequence

from bot.portfolio.round_trips import trip_summary
from bot.review.views.rows import Row
from bot.review.wording import gain, grouped, number, percent, plural

TRIP_COLUMNS = ("symbol", "entry_date", "entry_price", "exit_date", "exit_price", "days_held", "bought", "profit")


def latest_and_largest(trips: Sequence[Row], most: int) -> list[Row]:
    """The `most` latest that closed, and a third as many of the largest that are open."""
    closed, still_open = _closed_and_open(trips)
    return closed[-most:] + sorted(still_open, key=lambda trip: -trip["bought"])[: most // 3]


def trips_sentence(trips: Sequence[Row]) -> str:
    """The profit, win rate and profit factor of the closed trips, and where the open ones stand."""
    closed, still_open = _closed_and_open(trips)
    words = "No round trip has closed."
    summary = trip_summary(trips)
    win_rate, factor = summary["win_rate"], summary["profit_factor"]
    if win_rate is not None:
        losses = "no losses" if factor is None else f"profit factor {number(factor, 2)}"
        made = f"{plural(len(closed), 'closed round trip')} made {gain(_profit(closed))}"
        words = f"{made}: win rate {percent(win_rate, 1)}, {losses}."
    if still_open:
        words += f" {grouped(len(still_open))} still open, at {gain(_profit(still_open))}."
    return words


def _closed_and_open(trips: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    return [trip for trip in trips if trip["exit_date"]], [trip for trip in trips if not trip["exit_date"]]


def _profit(trips: Sequence[Row]) -> float:
    return float(sum(trip["profit"] for trip in trips))
