"""The parts of an HTML page that is one file and works offline. Every `str` handed in is shown as text."""

import html
from collections.abc import Iterable, Mapping
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from markupsafe import Markup

from bot.core.files import write_atomically
from bot.review.text.tables import Column, Formats, Rows, formatted, heading_of

Part = Markup
Tone = Literal["", "good", "bad", "warning"]

_LONG_CELL = 16  # characters, beyond which text may wrap
_PAGE = Markup("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{title}</h1><p>{subtitle}</p></header>
<main>{body}</main>
""")


class Tile(NamedTuple):
    label: str
    value: str
    detail: str = ""
    tone: Tone = ""


def write_page(path: Path, title: str, subtitle: str, *parts: Part) -> None:
    write_atomically(path, render(title, subtitle, *parts), durable=False)


def render(title: str, subtitle: str, *parts: Part) -> bytes:
    style, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("page.css", "page.js"))
    page = _PAGE.format(title=title, subtitle=subtitle, style=Markup(style), body=joined(parts))
    scripts = [b"<script>", _plotly(), b"</script>\n<script>", script.encode(), b"</script>\n</body>\n</html>\n"]
    return b"".join([page.encode(), *scripts])


def _plotly() -> bytes:
    """Plotly's own bundle, read without the cost of importing it."""
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def joined(parts: Iterable[Part]) -> Part:
    return Markup("\n").join(parts)


def section(title: str, *parts: Part) -> Part:
    return Markup('<section aria-label="{0}"><h2>{0}</h2>{1}</section>').format(title, joined(parts))


def subheading(title: str) -> Part:
    return Markup("<h3>{}</h3>").format(title)


def text(words: str, tone: Tone = "") -> Part:
    """A paragraph; with a tone, a banner."""
    return Markup('<p class="{}">{}</p>').format(tone and f"banner {tone}", words)


def text_after(time: datetime, words: str) -> Part:
    """A banner that shows only once the reader's clock has passed `time`."""
    return Markup('<p class="banner bad" data-after="{}" hidden>{}</p>').format(time.isoformat(), words)


def definitions(answers: Mapping[str, str]) -> Part:
    items = (Markup("<dt>{}</dt><dd>{}</dd>").format(*item) for item in answers.items())
    return Markup('<dl class="definitions">{}</dl>').format(joined(items))


def note(words: str) -> Part:
    return Markup('<p class="note">{}</p>').format(words)


def bullets(lines: Iterable[str]) -> Part:
    return Markup("<ul>{}</ul>").format(joined(map(Markup("<li>{}</li>").format, lines)))


def tone_of(gain: float) -> Tone:
    return "good" if gain > 0 else "bad" if gain < 0 else ""


def tiles(*each: Tile) -> Part:
    tile = Markup('<div><dt>{0}</dt><dd class="{3}">{1}</dd><dd class="note">{2}</dd></div>')
    return Markup('<dl class="tiles">{}</dl>').format(joined(tile.format(*one) for one in each))


def side_by_side(*parts: Part) -> Part:
    """One under the other on a narrow screen."""
    return Markup('<div class="columns">{}</div>').format(joined(map(Markup("<div>{}</div>").format, parts)))


def folded(summary: str, *parts: Part) -> Part:
    return Markup("<details><summary>{}</summary>{}</details>").format(summary, joined(parts))


def picker(label: str, choices: Mapping[str, Part]) -> Part:
    """Shows one choice at a time. The others cost the browser nothing until they are picked."""
    if len(choices) < 2:
        return joined(choices.values())
    options = joined(map(Markup("<option>{}</option>").format, choices))
    panels = joined(map(Markup("<template>{}</template>").format, choices.values()))
    menu = Markup('<label>{0} <select aria-label="{0}">{1}</select></label>').format(label, options)
    return Markup('<div class="picker">{}<div class="picked"></div>{}</div>').format(menu, panels)


def table(rows: Rows, formats: Formats | None = None) -> Part:
    """Shows its first rows until more are asked for. Sorts on a click. Figures with a signed format are coloured."""
    if not rows:
        return Markup()
    columns = formatted(rows, formats)
    heading = Markup('<th class="{}"><button>{}</button></th>')
    headings = joined(heading.format("number" * each.is_numeric, heading_of(each.name)) for each in columns)
    signed = {name for name, spec in (formats or {}).items() if spec.startswith("+")}
    cells = [_cells(each, each.name in signed) for each in columns]
    body = Markup("".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True)))
    return Markup('<div class="table"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>').format(
        headings, body
    )


def _cells(column: Column, is_signed: bool) -> list[str]:
    kind = "number" if column.is_numeric else "words" if max(map(len, column.cells)) > _LONG_CELL else ""
    tones = {"+": " good", "-": " bad"} if is_signed else {}
    return [f'<td class="{kind}{tones.get(cell[:1], "")}">{html.escape(cell)}</td>' for cell in column.cells]
