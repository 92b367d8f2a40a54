"""Tables and progress on the terminal."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any


def print_table(rows: Sequence[Mapping[str, Any]], *, as_json: bool = False, as_csv: bool = False) -> None:
    if as_json:
        print(json.dumps(list(rows), default=str))
    elif rows:
        writer = csv.DictWriter(sys.stdout, list(rows[0]), delimiter="," if as_csv else "\t", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `advance(done, total)`. Draws on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
