"""A file's rows as typed columns."""

import io
import re
import unicodedata
import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bot.core.arrays import Dates, Flags, Floats, Ints
from bot.market.bar_store import as_numpy
from bot.market.reader.dates import parse_dates
from bot.market.reader.layout import Layout, unwrapped
from bot.market.reader.style import FileFormat, Unreadable

if TYPE_CHECKING:
    import pandas as pd

_FOOTER_LENGTH = 2000


class Columns(NamedTuple):
    dates: Dates
    numbers: dict[int, Floats]
    symbols: tuple[list[str], Ints] | None  # the distinct symbols, and each row's place among them


def plain_columns(content: bytes, layout: Layout) -> Columns | None:
    """The quick way, for commas, ISO dates and bare numbers. None for a file that has anything else."""
    import pyarrow.compute as pc
    from pyarrow import csv

    if layout.separator != ",":
        return None
    types = {str(column): pa.float64() for group in layout.groups.values() for column in group.values()}
    types |= {str(column): pa.string() for column in (layout.date, layout.symbol) if column is not None}
    names = [str(column) for column in range(layout.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(use_threads=False, skip_rows=layout.first_row, column_names=names),
            convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        if not table.num_rows:
            return None
        days = table[str(layout.date)]
        if len(days[0].as_py()) > len("2024-01-31"):
            days = pc.replace_substring_regex(days, "[ T]00:00:00([.]0+)?(Z|[+-][0-9:]+)?$", "")
        dates = as_numpy(days.cast(pa.date32()), np.int32).astype("datetime64[D]")
    except pa.ArrowInvalid:
        return None
    if dates.min() < np.datetime64("1800") or dates.max() > np.datetime64("2101"):
        return None
    numbers = {
        int(name): as_numpy(table[name].fill_null(np.nan) if table[name].null_count else table[name], np.float64)
        for name, kind in types.items()
        if kind == pa.float64()
    }
    if layout.symbol is None:
        return Columns(dates, numbers, None)
    coded = table[str(layout.symbol)].combine_chunks().dictionary_encode()
    return Columns(
        dates, numbers, (coded.dictionary.to_pylist(), as_numpy(pa.chunked_array([coded.indices]), np.int32))
    )


def any_columns(text: str, layout: Layout, style: FileFormat) -> Columns:
    """Every cell is read as text first. Units, totals, notes and repeated headers are passed over."""
    import pandas as pd

    from bot.market.reader.numbers import as_ratios, parse_numbers, refuse_regrouped

    *_, body = parts = re.split(r"\r\n|\r|\n", text, maxsplit=layout.first_row)
    if len(parts) <= layout.first_row or not body.strip():
        raise Unreadable("there are no rows below the header. Export it again.")
    body, separator = unwrapped(unicodedata.normalize("NFKC", body)), layout.separator.replace(" ", r"\s+")
    # Spare columns show a row that spills over, and take in a wordy footer.
    longest = max(len(line.split(layout.separator)) for line in body[-_FOOTER_LENGTH:].splitlines())
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            cells = pd.read_csv(
                io.StringIO(body),
                sep=separator,
                names=range(max(layout.width + 1, longest)),
                index_col=False,
                dtype=str,
                na_filter=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                on_bad_lines="error",
            )
    except pd.errors.ParserError as error:
        cause = str(error).strip().rpartition("error: ")[2]
        raise Unreadable(f"the rows below the header do not line up ({cause}). Export it again.") from None
    cells.index += layout.first_row + 1
    cells = cells.fillna("").apply(lambda column: column.str.strip(" \t\"'=\x1a;").str.rstrip(","))
    fields = {column: name for group in layout.groups.values() for name, column in group.items()}
    cells = cells[_data_rows(cells, layout.date, fields)]
    if cells.empty:
        raise Unreadable("no row has both a date and a close. Check that the header names those columns.")
    if (spilt := (cells.loc[:, layout.width :] != "").any(axis=1)).any():
        cure = "Put quotes around numbers and dates that contain the separator."
        raise Unreadable(f"the row has more cells than the header. {cure}", int(spilt.idxmax()))
    first_seen = cells[layout.date].drop_duplicates()
    days = parse_dates(dict(zip(first_seen, first_seen.index, strict=True)), style)
    codes, texts = cells[layout.date].factorize()
    dates = np.array([days[each] for each in texts], dtype="datetime64[D]")[codes]
    wanted = {column: as_ratios(cells[column]) if name == "split" else cells[column] for column, name in fields.items()}
    if not style.decimal:
        refuse_regrouped([cells[column] for column, name in fields.items() if name == "close"])
    numbers = parse_numbers(wanted, style.decimal, layout.separator)
    if layout.symbol is None:
        return Columns(dates, numbers, None)
    codes, symbols = cells[layout.symbol].factorize()
    return Columns(dates, numbers, (list(symbols), codes))


def _data_rows(cells: "pd.DataFrame", date: int, fields: dict[int, str]) -> Flags:
    """Rows with a date and a figure. One with only a close, amid them, is kept so that its date is reported."""
    closes = [column for column, name in fields.items() if name == "close"]
    others = [column for column, name in fields.items() if name in ("volume", "split", "dividend")]
    priced = np.any([cells[column].str.contains(r"\d") for column in closes], axis=0)
    has_figure = np.any([priced, *(cells[column].str.match(r"\d") for column in others)], axis=0)
    dated = cells[date].str.contains(r"\d{5}|\d.+\d").to_numpy()
    amid = np.logical_or.accumulate(dated & priced) & np.logical_or.accumulate((dated & priced)[::-1])[::-1]
    is_remark = cells[date].str.match("(?i)#[^#]|(sub)?total|sum|average|[a-z ]+:|as of|source|download").to_numpy()
    is_lost = cells[date].str.match("##|#[A-Z/0]+[!?]?$").to_numpy()  # a spreadsheet's error in place of the date
    rows: Flags = (((dated & has_figure) | (amid & priced)) & ~is_remark) | (is_lost & priced)
    return rows
