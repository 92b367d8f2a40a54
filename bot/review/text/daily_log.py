"""A day's log, in Markdown."""

import re

from bot.review.text.tables import Column, formatted, heading_of, padded, printable
from bot.review.views import sections
from bot.review.views.answers import answers
from bot.review.views.day_review import DayReview
from bot.review.views.sections import Section

# What Markdown would act on. An underscore inside a word is safe, and so is a full stop outside a web address.
_MARKUP = re.compile(r"[\\`*\[\]|~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_ENTITIES = re.compile(r"&(?=#?\w+;)|[<>]")
_BLOCK_START = re.compile(r"^\s*(\d+(?=[.)]\s)|(?=[#+=-]))")


def daily_log(review: DayReview) -> str:
    blocks = [
        f"# {review.day:%A} {review.day}",
        "\n".join(f"- **{question}:** {_text(answer)}" for question, answer in answers(review).items()),
    ]
    first = (sections.warnings(review), sections.pnl(review), sections.books(review), sections.trades(review))
    for section in filter(None, (*first, *sections.forecasts(review), sections.plan(review), sections.notes(review))):
        blocks += section_blocks(section)
    return "\n\n".join(blocks) + "\n"


def section_blocks(section: Section) -> list[str]:
    notes = "\n".join(f"- {_paragraph(note)}" for note in section.notes)
    blocks = (section.title and f"## {section.title}", _paragraph(section.lead), _table(section), notes)
    return list(filter(None, blocks))


def _table(section: Section) -> str:
    columns = [
        Column(heading_of(name), cells if is_numeric else list(map(_text, cells)), is_numeric)
        for name, cells, is_numeric in formatted(section.rows, section.formats)
    ]
    ruled = [
        [heading, "-" * (len(heading) - 1) + (":" if column.is_numeric else "-"), *cells]
        for column, (heading, *cells) in zip(columns, padded(columns), strict=True)
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*ruled, strict=True))


def _text(words: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", printable(words))
    return _ENTITIES.sub(lambda match: {"&": "&amp;", "<": "&lt;", ">": "&gt;"}[match[0]], escaped)


def _paragraph(words: str) -> str:
    return _BLOCK_START.sub(r"\1\\", _text(words).strip())
