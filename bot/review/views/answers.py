"""The owner's questions of a day, each answered in a sentence or two."""

from collections.abc import Sequence

import numpy as np

from bot.core.config import ACCOUNT
from bot.core.errors import some
from bot.review.text.tables import GAIN, RETURN, Row, plural
from bot.review.views.day_review import DayReview
from bot.review.views.pnl_history import compounded, for_people, totals
from bot.review.views.ranking import gap_reading


def answers(review: DayReview, problems: Sequence[str] = ()) -> dict[str, str]:
    """`problems` are any that the ledger cannot know of, such as a service that has stopped."""
    found = {"Health": health(review, problems), "P&L": result(review), "Why": causes(review)}
    found |= {"Next": plan(review), "Skill": skill(review)}
    return {question: answer for question, answer in found.items() if answer}


def health(review: DayReview, problems: Sequence[str] = ()) -> str:
    if wrong := [f"{problem.rstrip('.')}." for problem in (*problems, *review.problems)]:
        return " ".join([*["Needs attention."] * review.is_latest, *wrong, review.broker])
    state = f"Done, with {plural(len(review.warnings), 'warning')}." if review.warnings else "All is well."
    return f"{state} {review.broker}"


def result(review: DayReview) -> str:
    book = review.book
    equity = float(book["equity"][-1])
    whose = f"Shadow book {book.name}: " * (book.name != ACCOUNT)
    if len(book) == 1:
        return f"{whose}Opened with {equity:,.2f}. The first P&L comes with the next close."
    today, life = totals(review.today), totals(book)

    def beside(row: Row) -> str:
        market = "" if row["benchmark"] is None else f", {review.record.config.benchmark} {row['benchmark']:{RETURN}}"
        return f"{row['pnl']:{GAIN}} ({row['return']:{RETURN}}{market})"

    return f"{whose}{beside(today)} on the day; {beside(life)} since {book.day(0)}. Equity {equity:,.2f}."


def causes(review: DayReview) -> str:
    if len(review.book) == 1:
        return ""
    if not review.by_symbol:
        return "The book was all in cash."
    parts = for_people(totals(review.today))
    names = {"market": "market", "selection": "selection", "dividends": "dividends", "costs": "costs"}
    if parts["market"] is None:
        names["selection"] = "price moves"
    split = ", ".join(f"{words} {parts[name]:{GAIN}}" for name, words in names.items() if parts[name])
    movers = {"Best": (review.by_symbol[:3], 1), "Worst": (review.by_symbol[::-1][:3], -1)}
    sentences = [split.capitalize() or "Nothing moved"]
    for label, (rows, sign) in movers.items():
        if named := [f"{row['symbol']} {row['pnl']:{GAIN}}" for row in rows if sign * row["pnl"] >= 0.005]:
            sentences.append(f"{label}: {', '.join(named)}")
    return ". ".join(sentences) + "."


def plan(review: DayReview) -> str:
    if review.plan is None:
        return "No decision was made from this close, so nothing trades at the next open."
    made, decision = review.plan, review.plan.decision
    steps = []
    for verb, values in (("sells", decision.sell * decision.price), ("buys", decision.buy)):
        if count := np.count_nonzero(values):
            largest = (decision.symbols[index] for index in np.argsort(-values, kind="stable")[:count])
            steps.append(f"{verb} {some(largest, 3)} for about {values.sum():,.0f}")
    failure = f"{made.strategy} failed: {made.failure.rstrip('.')}. " if made.failure else ""
    if not steps:
        return f"{failure}No trades: {made.strategy} stays {decision.current.sum():.0%} invested."
    moves = f"{made.strategy} {', then '.join(steps)}"
    if review.book.is_simulated and not made.before_open:
        return f"{failure}Nothing: the decision came after the open, too late for the simulator. In it, {moves}."
    when = "At the next open"
    if review.is_latest and made.traded:
        when = "In today's orders"
    elif review.is_latest and review.ledger.journal.halted():
        when = "But for the halt, at the next open"
    invested = np.where(decision.sell + decision.buy > 0, decision.target, decision.current).sum()
    return f"{failure}{when} {moves}, to be {invested:.0%} invested."


def skill(review: DayReview) -> str:
    traded, benchmark = review.book.rows(slice(1, None)), review.record.config.benchmark
    if not len(traded):
        versus = "Nothing has been traded yet."
    elif (market := traded.benchmark_returns()) is None:
        versus = f"The benchmark {benchmark} has no bars to compare with."
    else:
        gap = compounded(traded["pnl_pct"]) - compounded(market)
        side = f"{abs(gap) * 100:.2f} points {'ahead of' if gap >= 0 else 'behind'} {benchmark}"
        versus = f"{side} after {plural(len(traded), 'day')}: {gap_reading(traded['pnl_pct'], market)}."
    return f"{versus} {review.record.scores.verdict(review.day)}"
