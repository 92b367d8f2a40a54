"""Finding the table in a file: its separator, its header, and what each column holds."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from bot.market.reader.style import Unreadable

HEAD_LINES = 200
_SEPARATORS = ",;\t| "
# Folded spellings, the preferred first: a file with both Close and Last means Close.
_NAMES = {
    "date": "date tradedate tradingdate tradingday pricedate datadate businessdate dtyyyymmdd datetime timestamp day "
    "opentime time gmttime localtime t fecha datum data tarih ngay tanggal дата 日期 交易日期 日付 날짜 일자 วันที่",
    "symbol": "symbol ticker tickersymbol symbols tic code tscode stock instrument ric simbolo name",
    "open": "open opening first o apertura eroffnung eroffnungskurs erster ouverture ouv abertura otwarcie acilis "
    "откр открытие 开盘 开盘价 始値 시가 เปิด ราคาเปิด",
    "high": "high highest max maximum h maximo maxima massimo hoch tageshoch hochst haut plushaut hoog najwyzszy "
    "yuksek макс максимум 最高 最高价 高 高値 고가 สูงสุด ราคาสูงสุด",
    "low": "low lowest min minimum l minimo minima tief tagestief tiefst bas plusbas laag najnizszy dusuk "
    "мин минимум 最低 最低价 低 安値 저가 ต่ำสุด ราคาต่ำสุด",
    "close": "close closing closelast c cierre schluss schlusskurs cloture fechamento chiusura slot zamkniecie kapanis "
    "закрытие 收盘 收盘价 終値 종가 ปิด ราคาปิด last ultimo zuletzt letzter dernier simdi цена settle nav price prc kurs",
    "adj_close": "adjclose adjustedclose closeadjusted closeadj adjustedclosing adjusted adj cierreajustado",
    "volume": "volume vol v totalvolume tradedvolume sharevolume sharestraded totaltradedquantity noofshares volumen "
    "stuck stucke wolumen hac объем 成交量 交易量 出来高 거래량 ปริมาณ tickvol tickvolume",
    "split": "stocksplits stocksplit splits split splitratio splitcoefficient splitfactor",
    "dividend": "dividends dividend exdividend dividendamount divcash cashdividend div",
}
_ADJUSTED = re.compile(r"(?:adj|adjusted)(open|high|low|volume)")
_TICKER = r"\^?[A-Z0-9][A-Z0-9.=&-]*"


@dataclass(frozen=True)
class Layout:
    separator: str
    first_row: int  # the lines before it are titles and headers
    width: int
    date: int
    symbol: int | None
    groups: dict[str, dict[str, int]]  # a symbol in the header, or "" -> field -> column
    dividends_in_close: bool

    @property
    def names_symbols(self) -> bool:
        return self.symbol is not None or "" not in self.groups


def find_layout(lines: list[str]) -> Layout:
    """The header is the line, under any separator, that names the most fields."""
    best: tuple[int, int, str] | None = None
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if separator in line and (score := _score(_cells(line, separator))) > (best[0] if best else 0):
                best = (score, number, separator)
        if best and best[0] >= 5:
            break
    if best is None:
        raise Unreadable("no header names a date and a close. Add one such as Date,Open,High,Low,Close,Volume.")
    _, number, separator = best
    header = _cells(lines[number], separator)
    fields = [_field(cell) for cell in header]
    first_row = number + 1
    if _is_table_of_closes(header):
        fields = [fields[0], *(("close", 0, cell) if cell else None for cell in header[1:])]
    for near in (number + 1, number - 1):
        row = _cells(lines[near], separator) if 0 <= near < len(lines) else []
        if _is_ticker_row(row, fields):
            fields = [
                (field[0], field[1], cell) if field and field[0] != "date" and column else field
                for column, (field, cell) in enumerate(zip(fields, row, strict=False))
            ]
            first_row = max(near, number) + 1
            break
    return _assign(header, fields, separator, first_row)


_Field = tuple[str, int, str]  # the field, the rank of its spelling, and a symbol that the header gives it


def _assign(header: list[str], fields: list[_Field | None], separator: str, first_row: int) -> Layout:
    named = sorted((field[1], column, field[0], field[2]) for column, field in enumerate(fields) if field)
    if any(name == "close" and not symbol for _, column, name, symbol in named if column):
        named = [each for each in named if not each[3]]
    groups: dict[str, dict[str, int]] = {}
    for _, column, name, symbol in named:
        groups.setdefault(symbol, {}).setdefault(name, column)
    plain = groups.get("", {})
    date, symbol_column = plain.pop("date", 0), plain.pop("symbol", None)
    folded = [_fold(cell) for cell in header]
    if len(same := [each for each in named if each[2:] == ("close", "")]) > 1 and same[0][0] == same[1][0]:
        raise Unreadable(f"several columns are named {header[same[0][1]]!r}. Keep one, or put a row of symbols below.")
    for group in groups.values():
        if group.get("close") == date:  # yfinance heads its column of dates "Price"
            del group["close"]
        if "close" not in group and "adj_close" in group:
            group["close"] = group["adj_close"]
            for column, name in enumerate(folded):
                if match := _ADJUSTED.fullmatch(name):
                    group[match[1]] = column
    groups = {symbol: group for symbol, group in groups.items() if "close" in group}
    if not groups:
        raise Unreadable(f"the header ({', '.join(header[:8])}) names no close. Name that column Close.")
    # yfinance drops Adj Close when it has put the dividends into Close, and still lists them.
    is_yfinance = {"dividends", "stocksplits"} <= set(folded)
    symbol_column = None if symbol_column == date or "" not in groups else symbol_column
    return Layout(separator, first_row, len(header), date, symbol_column, groups, is_yfinance)


def _cells(line: str, separator: str) -> list[str]:
    line = re.sub(r"(?i)\b(adj\.?|adjusted|stock) (?=close|splits)", r"\1", line) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _score(cells: list[str]) -> int:
    """How many fields the cells name, if they could be a header at all."""
    if _is_table_of_closes(cells):
        return 1
    fields = [field for cell in cells if (field := _field(cell))]
    names = {field[0] for field in fields}
    is_prose = len(fields) * 8 < len(cells)
    has_dates = len(names) > 1 or len(fields) > 1 or not cells or not cells[0]
    return len(names) + 1 if names - {"date", "symbol"} and has_dates and not is_prose else 0


def _is_table_of_closes(cells: list[str]) -> bool:
    """Date,AAPL,MSFT"""
    first, rest = _field(cells[0]) if cells else None, [cell for cell in cells[1:] if cell]
    are_tickers = all(re.fullmatch(_TICKER, cell) and re.search("[A-Z]", cell) for cell in rest)
    # LOW, C and O are symbols as well as fields.
    are_fields = sum(_field(cell) is not None for cell in rest) * 2 > len(rest) or "CLOSE" in rest
    return bool(first and first[0] == "date" and rest and are_tickers and not are_fields)


def _is_ticker_row(row: list[str], fields: list[_Field | None]) -> bool:
    """The second level of a pandas header, as yfinance saves it."""
    columns = [column for column, field in enumerate(fields) if column and field and field[0] != "date"]
    if not columns or len(row) <= columns[-1] or re.search(r"\d", row[0]):
        return False
    repeats = len({fields[column] for column in columns}) < len(columns)
    is_labelled = _fold(row[0]) in ("ticker", "tickers", "symbol", "symbols")
    return (repeats or is_labelled) and all(re.fullmatch(_TICKER, row[column].upper()) for column in columns)


@lru_cache(maxsize=4096)
def _field(cell: str) -> _Field | None:
    if len(cell) > 60:
        return None
    # A unit or a number may go with the name: "Close (USD)", "4. close".
    bare = re.sub(r"^\d+[a-z]?\.\s|\s*[(\[][^'\"]*[)\]]$|\s+(in )?(USD|EUR|GBP|THB)$", "", cell)
    folded = _fold(bare)
    for spelling in (folded, re.sub(r"^(px|price|daily)|price$", "", folded)):
        if spelling in _SPELLINGS:
            return (*_SPELLINGS[spelling], "")
    for pattern in _WITH_SYMBOL:
        match = pattern.fullmatch(cell)
        if match and len(name := _fold(match["name"])) > 2 and name in _SPELLINGS:
            field, rank = _SPELLINGS[name]
            return field, rank, "" if field in ("date", "symbol") else match["symbol"]
    return None


def _fold(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold().replace("\u0131", "i"))))


_SPELLINGS = {_fold(word): (field, rank) for field, words in _NAMES.items() for rank, word in enumerate(words.split())}
_WITH_SYMBOL = [  # AAPL.Close, Close_AAPL, ('Close', 'AAPL'), ('AAPL', 'Close')
    re.compile(pattern)
    for pattern in (
        rf"(?P<symbol>{_TICKER})[._ ](?P<name>[A-Za-z][a-z][A-Za-z _]+)",
        rf"(?P<name>[A-Za-z][a-z][A-Za-z _]+?)[._ ](?P<symbol>{_TICKER})",
        rf"\('(?P<name>[A-Z][a-z][\w ]+)', '(?P<symbol>(?:{_TICKER})?)'\)",
        rf"\('(?P<symbol>{_TICKER})', '(?P<name>[\w ]+)'\)",
    )
]
