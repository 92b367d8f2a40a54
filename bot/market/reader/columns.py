"""A file's rows as typed columns."""

import io
import re
import unicodedata
import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bot.core.arrays import Dates, Flags, Floats, Ints
from bot.market.bar_file import as_numpy
from bot.market.reader.dates import parse_dates
from bot.market.reader.file_format import FileFormat, Unreadable
from bot.market.reader.layout import Layout, unquote_lines

if TYPE_CHECKING:
    import pandas as pd

_FOOTER_LENGTH = 2000  # characters
_MIDNIGHT = "[ T]00:00:00([.]0+)?(Z|[+-][0-9:]+)?$"
_PADDING = " \t\"'=\x1a;"  # around a cell: Excel's ="1.5", DOS's end-of-file mark, and the separators of empty cells
# What may stand in the column of dates.
_MAY_BE_DATE = r"\d{5}|\d.+\d"
_REMARK = "(?i)#[^#]|(sub)?total|sum|average|[a-z ]+:|as of|source|download"
_SPREADSHEET_ERROR = "##|#[A-Z/0]+[!?]?$"  # ######## or #VALUE!


class Columns(NamedTuple):
    dates: Dates
    numbers: dict[int, Floats]  # by column
    symbols: tuple[list[str], Ints] | None  # the distinct symbols, and each row's place among them


def read_plain_columns(content: bytes, layout: Layout) -> Columns | None:
    """The fast path, for commas, ISO dates and bare numbers. None for a file that has anything else."""
    import pyarrow.compute as pc
    from pyarrow import csv

    if layout.separator != ",":
        return None
    types = {str(column): pa.float64() for group in layout.groups.values() for column in group.values()}
    types |= {str(column): pa.string() for column in (layout.date_column, layout.symbol_column) if column is not None}
    names = [str(column) for column in range(layout.width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(use_threads=False, skip_rows=layout.first_row, column_names=names),
            convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        if not table.num_rows:
            return None
        days = table[str(layout.date_column)]
        if len(days[0].as_py()) > len("2024-01-31"):
            days = pc.replace_substring_regex(days, _MIDNIGHT, "")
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
    if layout.symbol_column is None:
        return Columns(dates, numbers, None)
    coded = table[str(layout.symbol_column)].combine_chunks().dictionary_encode()
    codes = as_numpy(pa.chunked_array([coded.indices]), np.int32)
    return Columns(dates, numbers, (coded.dictionary.to_pylist(), codes))


def read_any_columns(text: str, layout: Layout, file_format: FileFormat) -> Columns:
    """The slow path, which reads every cell as text first. It skips units, totals, notes and repeated headers."""
    from bot.market.reader.numbers import parse_numbers, refuse_lost_decimal_points, splits_as_numbers

    fields = {column: name for group in layout.groups.values() for name, column in group.items()}
    cells = _text_cells(text, layout)
    cells = cells[_data_rows(cells, layout.date_column, fields)]
    if cells.empty:
        raise Unreadable("no row has both a date and a close. Check that the header names those columns.")
    if (too_wide := (cells.loc[:, layout.width :] != "").any(axis=1)).any():
        cure = "Put quotes around numbers and dates that contain the separator."
        raise Unreadable(f"the row has more cells than the header. {cure}", int(too_wide.index[too_wide][0]))
    dates = _dates(cells[layout.date_column], file_format)
    figures = {
        column: splits_as_numbers(cells[column]) if name == "split" else cells[column]
        for column, name in fields.items()
    }
    if not file_format.decimal:
        refuse_lost_decimal_points([cells[column] for column, name in fields.items() if name == "close"])
    numbers = parse_numbers(figures, file_format.decimal, layout.separator)
    if layout.symbol_column is None:
        return Columns(dates, numbers, None)
    codes, symbols = cells[layout.symbol_column].factorize()
    return Columns(dates, numbers, (list(symbols), codes))


def _text_cells(text: str, layout: Layout) -> "pd.DataFrame":
    """The cells below the header, stripped. The index is the line's number in the file, for messages."""
    import pandas as pd

    *lines_above, body = re.split(r"\r\n|\r|\n", text, maxsplit=layout.first_row)
    if len(lines_above) < layout.first_row or not body.strip():
        raise Unreadable("there are no rows below the header. Export it again.")
    body = unquote_lines(unicodedata.normalize("NFKC", body))
    separator = layout.separator.replace(" ", r"\s+")
    # Read more columns than the header has, so that a row with too many cells shows, and a wordy footer fits.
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
    stripped: pd.DataFrame = cells.fillna("").apply(lambda column: column.str.strip(_PADDING).str.rstrip(","))
    return stripped


def _dates(cells: "pd.Series[str]", file_format: FileFormat) -> Dates:
    """Each distinct text is parsed once: a file of many symbols repeats its dates."""
    first_seen = cells.drop_duplicates()
    days = parse_dates(dict(zip(first_seen, first_seen.index, strict=True)), file_format)
    codes, texts = cells.factorize()
    dates: Dates = np.array([days[text] for text in texts], dtype="datetime64[D]")[codes]
    return dates


def _data_rows(cells: "pd.DataFrame", date_column: int, fields: dict[int, str]) -> Flags:
    """The rows that have a date and a figure.

    A close with a broken date counts too, if it lies among the others, so that it is reported and not silently dropped.
    """
    closes = [column for column, name in fields.items() if name == "close"]
    others = [column for column, name in fields.items() if name in ("volume", "split", "dividend")]
    has_close = np.any([cells[column].str.contains(r"\d") for column in closes], axis=0)
    has_figure = np.any([has_close, *(cells[column].str.match(r"\d") for column in others)], axis=0)
    has_date = cells[date_column].str.contains(_MAY_BE_DATE).to_numpy()
    is_bar = has_date & has_close
    among_bars = np.logical_or.accumulate(is_bar) & np.logical_or.accumulate(is_bar[::-1])[::-1]
    is_remark = cells[date_column].str.match(_REMARK).to_numpy()
    lost_its_date = cells[date_column].str.match(_SPREADSHEET_ERROR).to_numpy()
    is_data = (has_date & has_figure) | (among_bars & has_close)
    rows: Flags = (is_data & ~is_remark) | (lost_its_date & has_close)
    return rows
