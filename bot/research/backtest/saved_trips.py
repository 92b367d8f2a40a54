"""The latest backtest's round trips, kept in state/cache as JSON for `paperbot trades --backtest`."""

import json
from types import NoneType
from typing import TYPE_CHECKING, Any

from bot.core.errors import BadInput, suggest
from bot.core.files import write_atomically
from bot.core.workspace import Workspace

if TYPE_CHECKING:
    from bot.research.backtest import Backtest

_FILE_NAME = "backtest-trips.json"
_NO_BACKTEST = "There is no backtest yet. Run `paperbot backtest` first."

# The fields of a round trip, and their types once read from JSON. A file with any others is another release's.
_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "symbol": (str,),
    "entry_date": (str,),
    "entry_price": (float, NoneType),
    "exit_date": (str, NoneType),
    "exit_price": (float, NoneType),
    "days_held": (int,),
    "bought": (float,),
    "profit": (float,),
}


def keep_trips(workspace: Workspace, result: "Backtest") -> None:
    """Save every strategy's round trips, in place of the last backtest's."""
    write_atomically(workspace.cache / _FILE_NAME, json.dumps(result.trips, default=str), durable=False)


def last_trips(workspace: Workspace, strategy: str | None) -> list[dict[str, Any]]:
    """The round trips of one strategy in the latest backtest, by default its first. Dates are ISO strings.

    Raises BadInput if there was no backtest. A file that is damaged, or has another layout, counts as none.
    """
    try:
        by_strategy = json.loads((workspace.cache / _FILE_NAME).read_bytes())
    except (OSError, ValueError, RecursionError):
        raise BadInput(_NO_BACKTEST) from None
    if not isinstance(by_strategy, dict) or not by_strategy:
        raise BadInput(_NO_BACKTEST)
    if strategy and strategy not in by_strategy:
        raise BadInput(f"The latest backtest did not run '{strategy}'. {suggest(strategy, by_strategy)}")
    trips = by_strategy[strategy or next(iter(by_strategy))]
    if not isinstance(trips, list) or not all(map(_is_trip, trips)):
        raise BadInput(_NO_BACKTEST)
    return trips


def _is_trip(trip: object) -> bool:
    if not isinstance(trip, dict) or trip.keys() != _FIELD_TYPES.keys():
        return False
    return all(isinstance(trip[field], types) for field, types in _FIELD_TYPES.items())
