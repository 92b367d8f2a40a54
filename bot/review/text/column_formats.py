"""How the columns of the views are shown to a person, on the terminal, in Markdown and in HTML alike."""

from bot.review.wording import GAIN, MONEY, QUANTITY, RETURN, SHARE

_MONEY_COLUMNS = (
    *("equity", "slippage", "price", "value", "cost", "about", "entry_price", "exit_price", "bought", "correction"),
    *("last_close", "forecast", "outcome"),
)
_GAIN_COLUMNS = ("pnl", "market", "selection", "price_moves", "dividends", "costs", "realised", "unrealised", "profit")

# A column's name has the same format in every view but the scorecard.
COLUMN_FORMATS = {
    **dict.fromkeys(_MONEY_COLUMNS, MONEY),
    **dict.fromkeys(_GAIN_COLUMNS, GAIN),
    **dict.fromkeys(("return", "benchmark", "unrealised_pct", "move"), RETURN),
    **dict.fromkeys(("shares", "quantity", "owners_quantity"), QUANTITY),
    **dict.fromkeys(("weight", "max_drawdown"), SHARE),
    **dict.fromkeys(("invested", "right", "always_up", "in_80%_band", "p_up"), ".0%"),
    "gap_to_leader": "z.2%",
    "sharpe": "z.2f",
}
SCORECARD_FORMATS = dict.fromkeys(("value", "baseline", "low", "high"), "z.4f")

# Columns of the positions that most books never use. They are left out while they are all zero.
RARE_POSITION_COLUMNS = ("correction", "owners_quantity")

_HEADINGS = {"pnl": "P&L", "p_up": "P(up)", "about": "value, about"}


def heading_of(column: str) -> str:
    """A column's name as the heading of a table in a document."""
    return _HEADINGS.get(column) or column.replace("_pct", " %").replace("_", " ")
