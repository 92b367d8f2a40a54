"""What each review command shows a person: its tables and sentences, in order. `bot.cli.output` prints them.

These take plain data and never the ledger, which `trades --backtest` would otherwise have to import.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from bot.review.text.column_formats import COLUMN_FORMATS, RARE_POSITION_COLUMNS, SCORECARD_FORMATS
from bot.review.text.tables import Formats
from bot.review.views.rows import Digest, Row, Rows, without_empty
from bot.review.views.trades import latest_and_largest, trips_sentence
from bot.review.views.whole_cents import rows_in_whole_cents
from bot.review.wording import grouped, plural

SCREENFUL = 30  # rows


class TableBlock(NamedTuple):
    rows: Rows
    formats: Formats = COLUMN_FORMATS


class LabelledBlock(NamedTuple):
    """A sentence that starts at column `indent`, after its label."""

    label: str
    text: str
    indent: int


Block = str | TableBlock | LabelledBlock  # a string is a line


def digest(view: Digest) -> Iterator[Block]:
    yield from (view.title, "")
    for question, answer in view.answers.items():
        yield LabelledBlock(question, answer, indent=8)
    for section in view.sections:
        yield from ("", TableBlock(section.rows))
        yield from filter(None, (section.lead, *section.notes))


def ranking(rows: Rows, sentence: str) -> Iterator[Block]:
    yield from (TableBlock(rows), sentence)


def breakdown(rows: list[Row], book: str, opened: date, last_day: date) -> Iterator[Block]:
    if rows:
        yield TableBlock(rows_in_whole_cents(rows))
    else:
        yield f"No P&L on those days. {book} runs from {opened} to {last_day}."


def positions(rows: Sequence[Row], sentence: str) -> Iterator[Block]:
    yield from (TableBlock(without_empty(rows, RARE_POSITION_COLUMNS)), sentence)


def orders(condensed: Iterable[Row], *, everything: bool) -> Iterator[Block]:
    rows = list(condensed)
    if not rows:
        yield "No orders."
    elif everything or len(rows) <= SCREENFUL:
        yield TableBlock(rows)
    else:
        yield TableBlock(rows[-SCREENFUL:])
        yield f"The latest {SCREENFUL}. Add --all or --from DATE for more."


def trades(trips: Sequence[Row], *, everything: bool) -> Iterator[Block]:
    shown = trips if everything else latest_and_largest(trips, SCREENFUL)
    yield TableBlock(shown)
    if len(shown) < len(trips):
        yield f"{len(shown)} of {grouped(len(trips))} are shown. Add --all for the rest."
    yield trips_sentence(trips)


def scores(cards: Sequence[Row], *, models_named: bool, days_named: bool) -> Iterator[Block]:
    """Every verdict, with the figures of the models that were named, or else of the first."""
    from bot.forecast.scoring.scorecard import figure_rows

    if not cards:
        yield "No forecast of those days has come due." if days_named else "No forecast has come due yet."
        return
    first_model = cards[0]["model"]
    for card in cards:
        yield f"{card['model']}, {plural(card['horizon'], 'day')} ahead: {card['verdict']}."
        if models_named or card["model"] == first_model:
            yield from (TableBlock(without_empty(figure_rows(card)), SCORECARD_FORMATS), "")
    if not models_named and cards[-1]["model"] != first_model:
        yield from ("", "Add --model NAME for another model's figures.")


def traces(by_title: Mapping[str, Rows]) -> Iterator[Block]:
    for place, (title, rows) in enumerate(by_title.items()):
        if place:
            yield ""
        yield title
        for row in rows:
            yield LabelledBlock(f"  {row['step']}", row["detail"], indent=12)
