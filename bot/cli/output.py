"""Tables, sentences and progress on the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from bot.core.errors import BadInput
from bot.review.text.tables import Formats, printable, to_csv, to_json, to_lines
from bot.review.views.rows import Rows

if TYPE_CHECKING:
    from bot.review.text.terminal import Block

_NARROWEST_WRAP = 40  # characters


def check_one_form(as_json: bool, as_csv: bool) -> None:
    """Refuse --json with --csv. `print_table` does so too, but a command with long work ahead checks first."""
    if as_json and as_csv:
        raise BadInput("Choose one of --json and --csv.")


def print_table(
    rows: Rows,
    *,
    as_json: bool = False,
    as_csv: bool = False,
    formats: Formats | None = None,
    heading: Sequence[str] = (),
) -> None:
    """Print rows as aligned text, JSON or CSV.

    `formats` rounds the aligned text only. `heading` names the columns of a CSV that has no rows.
    """
    check_one_form(as_json, as_csv)
    if as_json:
        typer.echo(to_json(rows))
    elif as_csv:
        typer.echo(to_csv(rows, heading), nl=False)
    elif rows:
        first, *others = to_lines(rows, formats)
        typer.secho(first, bold=True)
        typer.echo("\n".join(others), color=True)  # `color` skips a search for escape codes, of which there are none


def print_view(
    rows: Rows, blocks: Iterable["Block"], *, as_json: bool, as_csv: bool, heading: Sequence[str] = ()
) -> None:
    """Print a view's `rows` if JSON or CSV was asked for, and otherwise the `blocks` that show it to a person."""
    if as_json or as_csv:
        print_table(rows, as_json=as_json, as_csv=as_csv, heading=heading)
    else:
        print_blocks(blocks)


def print_blocks(blocks: Iterable["Block"]) -> None:
    from bot.review.text.terminal import LabelledBlock, TableBlock

    for block in blocks:
        if isinstance(block, TableBlock):
            print_table(block.rows, formats=block.formats)
        elif isinstance(block, LabelledBlock):
            say(block.text, label=block.label, indent=block.indent)
        else:
            say(block)


def say(*lines: str, aside: bool = False, label: str = "", indent: int = 8) -> None:
    """Print sentences that may hold text from outside. An aside goes to standard error.

    After a `label`, a sentence starts at column `indent`, and on a terminal is wrapped under itself.
    """
    text = "\n".join(map(printable, lines))
    if label:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        wrapped = textwrap.wrap(
            text, max(width - indent, _NARROWEST_WRAP), break_long_words=False, break_on_hyphens=False
        )
        text = typer.style(label.ljust(indent), bold=True) + f"\n{' ' * indent}".join(wrapped)
    typer.echo(text, err=aside)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar, drawn on a terminal only. Yields the function `advance(done, total)` that moves it."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(printable(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
