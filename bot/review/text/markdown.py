"""A digest as Markdown, for the daily log. Text from outside is escaped, so it stays text."""

import re

from bot.review.text.column_formats import COLUMN_FORMATS, heading_of
from bot.review.text.tables import Column, formatted, padded, printable
from bot.review.views.rows import Digest, Rows, Section

# What Markdown would act on. An underscore inside a word is safe, and so is a full stop outside a web address.
_MARKUP = re.compile(r"[\\`*\[\]|~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_HTML = re.compile(r"&(?=#?\w+;)|[<>]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# The start of a line that would become a list item, a heading or a rule.
_BLOCK_START = re.compile(r"^\s*(\d+(?=[.)]\s)|(?=[#+=-]))")


def to_markdown(digest: Digest) -> str:
    answers = "\n".join(f"- **{question}:** {_escaped(answer)}" for question, answer in digest.answers.items())
    blocks = [f"# {_escaped(digest.title)}", answers]
    for section in digest.sections:
        blocks += section_blocks(section)
    return "\n\n".join(blocks) + "\n"


def section_blocks(section: Section) -> list[str]:
    """The heading, lead, table and notes, or those of them that the section has."""
    heading = f"## {section.title}" if section.title else ""
    notes = "\n".join(f"- {_paragraph(note)}" for note in section.notes)
    return list(filter(None, (heading, _paragraph(section.lead), _table(section.rows), notes)))


def _table(rows: Rows) -> str:
    """Padded, so that it also reads well as plain text."""
    columns = [
        Column(heading_of(name), cells if is_numeric else list(map(_escaped, cells)), is_numeric)
        for name, cells, is_numeric in formatted(rows, COLUMN_FORMATS)
    ]
    ruled = [
        [heading, "-" * (len(heading) - 1) + (":" if column.is_numeric else "-"), *cells]
        for column, (heading, *cells) in zip(columns, padded(columns), strict=True)
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*ruled, strict=True))


def _escaped(words: str) -> str:
    without_markup = _MARKUP.sub(r"\\\g<0>", printable(words))
    return _HTML.sub(lambda match: _ENTITIES[match[0]], without_markup)


def _paragraph(words: str) -> str:
    return _BLOCK_START.sub(r"\1\\", _escaped(words).strip())
