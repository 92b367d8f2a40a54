"""Renders the Jinja2 templates in templates/ as pages that are one file each and work offline.

Autoescaping is on, so every string handed to a template is shown as text. A name that a template lacks is an error.
"""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from bot.review.text.column_formats import heading_of
from bot.review.text.tables import Column, Formats, formatted
from bot.review.views.rows import Rows

Tone = Literal["", "good", "bad", "warning"]  # a class in page.css that colours text
_Cell = tuple[str, str]  # its CSS classes, and its text

_FOLDER = Path(__file__).parent
_PLOTLY_PLACEHOLDER = "/* plotly.min.js */"
_LONG_CELL = 16  # characters, beyond which text may wrap
_TONE_OF_SIGN = {"+": "good", "-": "bad"}


def render_page(template: str, *, title: str, subtitle: str, **context: object) -> list[bytes]:
    """The page as pieces of UTF-8. `template` names a file that extends base.html."""
    page = _environment().get_template(template).render(title=title, subtitle=subtitle, **context)
    # Plotly's 5 MB go in as bytes, to save decoding and encoding them. The real placeholder follows all users' text.
    before, _, after = page.rpartition(_PLOTLY_PLACEHOLDER)
    return [before.encode(), _plotly_bundle(), after.encode()]


def tone_of(gain: float) -> Tone:
    if gain > 0:
        return "good"
    return "bad" if gain < 0 else ""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(
        static_file=_static_file, table_cells=_table_cells, plotly_placeholder=_PLOTLY_PLACEHOLDER
    )
    return environment


def _static_file(name: str) -> Markup:
    """Our own style sheet or script, which is all that reaches a page unescaped."""
    return Markup((_FOLDER / "static" / name).read_text("utf-8"))


@cache
def _plotly_bundle() -> bytes:
    """Plotly's own JavaScript, found without the cost of importing the package.

    It is kept, and never joined to a page: a new 5 MB block twice a day fragments the service's heap, which then grows.
    """
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _table_cells(rows: Rows, formats: Formats | None) -> tuple[list[_Cell], Iterator[tuple[_Cell, ...]]]:
    """A table's headings, and the cells of each row. Figures whose format has a sign are coloured by it."""
    columns = formatted(rows, formats)
    signed = {name for name, spec in (formats or {}).items() if spec.startswith("+")}
    headings = [("number" if column.is_numeric else "", heading_of(column.name)) for column in columns]
    cells = [_column_cells(column, is_signed=column.name in signed) for column in columns]
    return headings, zip(*cells, strict=True)


def _column_cells(column: Column, *, is_signed: bool) -> list[_Cell]:
    if column.is_numeric:
        kind = "number"
    elif max(map(len, column.cells)) > _LONG_CELL:
        kind = "words"
    else:
        kind = ""
    by_sign = {sign: f"{kind} {tone}" for sign, tone in _TONE_OF_SIGN.items()} if is_signed else {}
    return [(by_sign.get(text[:1], kind), text) for text in column.cells]
