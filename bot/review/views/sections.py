"""The detail under a day's answers, in a form that suits the terminal, Markdown and HTML alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bot.core.errors import some
from bot.review.text.tables import Formats, Row, plural, without_empty
from bot.review.views import order_history, pnl_history, ranking, skill
from bot.review.views.day_review import DayReview
from bot.review.views.pnl_history import periods, table_for_people, totals

# A day's log stays short however many symbols there are.
MOST = 10
_SLIPPAGE_DAYS = 21


@dataclass(frozen=True)
class Section:
    title: str
    lead: str = ""
    rows: Sequence[Row] = ()
    formats: Formats = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.lead or self.rows or self.notes)


def _few(lines: Sequence[str]) -> list[str]:
    rest = [f"And {len(lines) - MOST:,} more, in logs/bot.log."] if len(lines) > MOST else []
    return [*lines[:MOST], *rest]


def warnings(review: DayReview) -> Section:
    return Section("Warnings", notes=_few(review.warnings))


def notes(review: DayReview) -> Section:
    return Section("Also", notes=_few([text for text, level in review.events.items() if level == "info"]))


def pnl(review: DayReview) -> Section:
    book = review.book
    if len(book) == 1:
        return Section("P&L")
    recent = book.rows(slice(-31, None))
    spans = {"day": review.today, "week": periods(recent, "week")[-1], "month": periods(recent, "month")[-1]}
    rows = [{"period": name} | totals(part) for name, part in (spans | {"all": book}).items()]
    remarks = [_slippage(review), _correction(review)] if not book.is_simulated else []
    return Section("P&L", "", table_for_people(rows), pnl_history.FORMATS, list(filter(None, remarks)))


def _slippage(review: DayReview) -> str:
    recent = review.book.rows(slice(-_SLIPPAGE_DAYS, None))
    lost, value = order_history.slippage(review.ledger, recent.id, recent.day(0), review.day)
    if not value:
        return ""
    cost_bps = review.record.config.broker.cost_bps
    return (
        f"Slippage since {recent.day(0)}: fills were {abs(lost):,.2f} ({abs(lost) / value * 1e4:.1f} bp) "
        f"{'worse' if lost >= 0 else 'better'} than the open. "
        f"The simulator would have charged {value * cost_bps / 1e4:,.2f} ({cost_bps:g} bp)."
    )


def _correction(review: DayReview) -> str:
    theirs, correction = (float(review.book[name][-1]) for name in ("broker_equity", "correction"))
    shown = "" if np.isnan(theirs) else f"Alpaca shows {theirs:,.2f} for the whole account. "
    owed = f"Equity here includes a correction of {correction:+,.2f} for splits and dividends that Alpaca left out."
    return (shown + owed * (abs(correction) >= 0.005)).strip()


def books(review: DayReview) -> Section:
    rows = ranking.ranking_rows(review.rivals, review.record.config.benchmark)
    if len(rows) < 2:
        return Section("Books")
    shown = [
        {name: row[name] for name in row if name not in ("rank", "days", "strategy")}
        | ({"book": f"{row['book']} ({row['strategy']})"} if row["strategy"] not in (None, row["book"]) else {})
        for row in rows
    ]
    return Section("Books", ranking.ranking_verdict(rows), without_empty(shown), ranking.FORMATS)


def trades(review: DayReview) -> Section:
    if len(review.book) == 1:
        return Section("Trades")
    made = order_history.order_rows(review.ledger, review.book.id, review.day, review.day)
    filled = sorted((order for order in made if order["filled_quantity"]), key=order_history.filled_value, reverse=True)
    sides = {
        side: [order_history.filled_value(each) for each in filled if each["side"] == side] for side in ("sell", "buy")
    }
    counts = [f"{plural(len(values), side)} for {sum(values):,.2f}" for side, values in sides.items() if values]
    lead = f"{' and '.join(counts) or 'No trades'}.{f' The {MOST} largest:' * (len(filled) > MOST)}"
    unfilled: dict[str, list[str]] = {}
    for order in made:
        if order["status"] != "filled":
            ending = ": ".join(filter(None, [order["status"].capitalize(), order["note"].rstrip(".")]))
            unfilled.setdefault(ending, []).append(f"{order['side']} {order['symbol']}")
    skipped = _few([f"{ending} ({some(names)})." for ending, names in unfilled.items()])
    if decided := review.ledger.decisions.latest(review.book.id, review.book.day(-2)):
        skipped += order_history.held_back(decided.decision)
    return Section(
        "Trades", lead, [order_history.brief(order) for order in filled[:MOST]], order_history.FORMATS, skipped
    )


def forecasts(review: DayReview) -> list[Section]:
    made_on = review.previous_day
    if not made_on or not (models := review.record.scores.rows(made_on)):
        return []
    model = models[0]["model"]
    symbols = skill.outcome_rows(review.ledger, model, made_on)
    which = f"The {MOST} largest moves, and what" if len(symbols) > MOST else "What"
    title = "Yesterday's forecasts against the outcome"
    return [
        Section(title, f"Made on {made_on}. One day proves nothing.", without_empty(models), skill.FORMATS),
        Section("", f"{which} {model} had forecast:", without_empty(symbols[:MOST]), skill.FORMATS),
    ]


def plan(review: DayReview, most: int = MOST) -> Section:
    title = "Tomorrow's plan"
    if review.plan is None:
        return Section(title)
    decision = review.plan.decision
    count = np.count_nonzero(decision.sell + decision.buy)
    lead = f"{plural(int(count), 'order') if count else 'No orders'} from {review.plan.strategy}."
    lead += f" The {most} largest:" * bool(count > most)
    return Section(
        title, lead, order_history.plan_rows(decision, most), order_history.FORMATS, order_history.held_back(decision)
    )
