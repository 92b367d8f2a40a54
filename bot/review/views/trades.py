"""Round trips, for a person."""

from collections.abc import Sequence

from bot.portfolio.round_trips import trip_summary
from bot.review.text.tables import GAIN, MONEY, Row, plural

TRIP_COLUMNS = ("symbol", "entry_date", "entry_price", "exit_date", "exit_price", "days_held", "bought", "profit")
FORMATS = dict.fromkeys(("entry_price", "exit_price", "bought"), MONEY) | {"profit": GAIN}


def _closed_and_open(trips: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    return [trip for trip in trips if trip["exit_date"]], [trip for trip in trips if not trip["exit_date"]]


def highlights(trips: Sequence[Row], most: int) -> list[Row]:
    """The `most` latest that closed, and a third as many of the largest that are open."""
    closed, held = _closed_and_open(trips)
    return closed[-most:] + sorted(held, key=lambda trip: -trip["bought"])[: most // 3]


def in_a_sentence(trips: Sequence[Row]) -> str:
    closed, held = _closed_and_open(trips)
    summary, result = trip_summary(trips), "No round trip has closed."
    if closed:
        factor = "no losses" if summary["profit_factor"] is None else f"profit factor {summary['profit_factor']:.2f}"
        made = f"{plural(len(closed), 'closed round trip')} made {sum(trip['profit'] for trip in closed):{GAIN}}"
        result = f"{made}: win rate {summary['win_rate']:.1%}, {factor}."
    return result + f" {len(held):,} still open, at {sum(trip['profit'] for trip in held):{GAIN}}." * bool(held)
