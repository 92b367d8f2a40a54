"""Tables, sentences and progress on the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import typer

from bot.core.errors import BadInput
from bot.review.text.tables import Formats, Rows, printable, to_csv, to_json, to_lines


def check_one_form(as_json: bool, as_csv: bool) -> None:
    """A command calls this itself before long work."""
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
    """`formats` rounds for people only. `heading` names the columns of a CSV that has no rows."""
    check_one_form(as_json, as_csv)
    if as_json:
        typer.echo(to_json(rows))
    elif as_csv:
        typer.echo(to_csv(rows, heading), nl=False)
    elif rows:
        first, *others = to_lines(rows, formats)
        typer.secho(first, bold=True)
        typer.echo("\n".join(others), color=True)  # `color` skips a search for escape codes, of which there are none


def say(*lines: str, aside: bool = False, label: str = "", indent: int = 8) -> None:
    """Print sentences that may hold text from outside. An aside goes to standard error.

    After a `label`, a sentence starts at column `indent`, and on a terminal is wrapped under itself.
    """
    text = "\n".join(map(printable, lines))
    if label:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        wrapped = textwrap.wrap(text, max(width - indent, 40), break_long_words=False, break_on_hyphens=False)
        text = typer.style(label.ljust(indent), bold=True) + f"\n{' ' * indent}".join(wrapped)
    typer.echo(text, err=aside)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `advance(done, total)`. Draws on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(printable(description)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
