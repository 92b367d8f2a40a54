"""P&L totals in whole cents, so that a reader who adds up the parts of a row gets its total."""

from bot.review.views.rows import Row, without_empty


def in_whole_cents(totals: Row) -> Row:
    """The same columns, with costs as a negative part. Selection and unrealised take up the rounding error."""
    cents = {name: round(totals.get(name) or 0, 2) for name in ("pnl", "market", "dividends", "costs", "realised")}
    price_moves = cents["pnl"] - cents["dividends"] + cents["costs"]
    cents |= {
        "costs": -cents["costs"],
        "price_moves": price_moves,
        "selection": price_moves - cents["market"],
        "unrealised": price_moves - cents["realised"],
    }
    return {name: None if value is None else cents.get(name, value) for name, value in totals.items()}


def rows_in_whole_cents(rows: list[Row]) -> list[Row]:
    """Without blank columns. With no benchmark there is no market part, so selection is named `price_moves`."""
    rounded = without_empty([in_whole_cents(row) for row in rows])
    if not rounded or "market" in rounded[0]:
        return rounded
    return [{"price_moves" if name == "selection" else name: value for name, value in row.items()} for row in rounded]
