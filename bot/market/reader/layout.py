"""Finding the table in a file: its separator, its header, and what each column holds."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from bot.market.reader.style import Unreadable

HEAD_LINES = 200
_DIGITS_IN_A_BAR = 16
_SEPARATORS = ",;\t| "
_MAYBE_NAMES = ("stock", "instrument", "security", "asset", "stockname", "company", "name")
# Folded spellings, the preferred first: a file with both Close and Last means Close.
_NAMES = {
    "date": "date dates tradedate tradingdate tradingday pricedate datadate businessdate observationdate dtyyyymmdd "
    "datetime timestamp day opentime timeopen windowstart time gmttime localtime t fecha datum data tarih ngay "
    "tanggal дата 日期 交易日期 日付 날짜 일자 วันที่ วันเดือนปี dato",
    "symbol": "symbol ticker tickersymbol symbols tickers tic code tscode stockcode stocksymbol securitiescode "
    f"ric simbolo 代码 股票代码 {' '.join(_MAYBE_NAMES)}",
    "open": "open opening first o apertura eroffnung eroffn eroffnungskurs erster ouverture ouv abertura otwarcie "
    "acilis openprc oppning pembukaan mo откр открытие 开盘 开盘价 始値 시가 เปิด ราคาเปิด",
    "high": "high highest max maximum h maximo maxima massimo hoch tageshoch hochst haut plushaut hoog najwyzszy "
    "yuksek askhi hogst tertinggi cao макс максимум 最高 最高价 高 高値 고가 สูงสุด ราคาสูงสุด",
    "low": "low lowest min minimum l minimo minima tief tagestief tiefst bas plusbas laag najnizszy dusuk "
    "bidlo lagst terendah thap мин минимум 最低 最低价 低 安値 저가 ต่ำสุด ราคาต่ำสุด",
    "close": "close closing closelast c cierre schluss schlusskurs cloture fechamento chiusura slot zamkniecie kapanis "
    "закрытие 收盘 收盘价 終値 종가 ปิด ราคาปิด stangning slutkurs penutupan đongcua "
    "last latest lasttraded ultimo zuletzt letzter dernier simdi terakhir lancuoi ostatnio senaste laatste ล่าสุด "
    "цена settle nav price prc kurs",
    "adj_close": "adjclose adjustedclose closeadjusted closeadj adjustedclosing adjusted adj cierreajustado",
    "volume": "volume vol v totalvolume tradedvolume sharevolume sharestraded totaltradedquantity noofshares "
    "numberofshares tottrdqty ttltrdqnty volym kl khoiluong "
    "stuck stucke stuecke volumen wolumen hac объем 成交量 交易量 出来高 거래량 ปริมาณ tickvol tickvolume",
    "split": "stocksplits stocksplit splits split splitratio splitcoefficient splitfactor",
    "dividend": "dividends dividend exdividend dividendamount divcash cashdividend div",
}
_ADJUSTED = re.compile(r"(?:adj|adjusted)(open|high|low|volume)")
_VOLUME_UNITS = ((r"[(\[](in )?(m|mn|mio|millions?)\b", 1e6), (r"[(\[](in )?(k|.?000s?|thousands?)\b", 1e3))
_LOOKS_LIKE_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}")
_WRAPPED = re.compile(r'(?<![^\r\n])"((?:[^"\r\n]++|"")*+)";*(?![^\r\n])')
_NUMBER = re.compile(r"[\d.]+")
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
    symbol_may_be_name: bool  # the column could hold a company's name or number instead
    volume_unit: float

    @property
    def names_symbols(self) -> bool:
        return self.symbol is not None or "" not in self.groups


def unwrapped(text: str) -> str:
    """A spreadsheet that took each line for one cell saves it in quotes."""
    return _WRAPPED.sub(lambda line: line[1].replace('""', '"'), text) if '"' in text else text


def find_layout(lines: list[str]) -> Layout:
    """The header is the line, under any separator, that names the most fields."""
    lines = [unwrapped(line) for line in lines]
    best: tuple[int, int, str] | None = None
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if separator in line and (score := _score(_cells(line, separator))) > (best[0] if best else 0):
                best = (score, number, separator)
        if best and best[0] >= 5 and sum(map(str.isdigit, line)) > _DIGITS_IN_A_BAR:  # a title may list fields too
            break
    if best is None:
        raise Unreadable("no header names a date and a close. Add one such as Date,Open,High,Low,Close,Volume.")
    _, number, separator = best
    header = _cells(lines[number], separator)
    fields = [_field(cell) for cell in header]
    if (date := _date_of_closes(header)) is not None:
        fields = [("close", 0, cell) if cell else None for cell in header]
        fields[date] = ("date", 0, "")
    if not any(field and field[0] == "date" for field in fields):
        below = [_cells(line, separator) for line in lines[number + 1 : number + 6]]
        dated = (at for row in below for at, cell in enumerate(row[: len(header)]) if _LOOKS_LIKE_DATE.match(cell))
        date = next(dated, 0)
        if date == 0 and fields[0] and below and len(below[0]) == len(header) + 1:  # R gives its row names no header
            header, fields = ["", *header], [None, *fields]
        fields[date] = ("date", 0, "")
    for near in (number + 1, number - 1):
        row = _cells(lines[near], separator) if 0 <= near < len(lines) else []
        if with_tickers := _with_tickers(fields, row):
            return _assign(header, with_tickers, separator, max(near, number) + 1)
    return _assign(header, fields, separator, number + 1)


_Field = tuple[str, int, str]  # the field, the rank of its spelling, and a symbol that the header gives it


def _assign(header: list[str], fields: list[_Field | None], separator: str, first_row: int) -> Layout:
    named = sorted((field[1], column, field[0], field[2]) for column, field in enumerate(fields) if field)
    if any(name == "close" and not symbol for _, _, name, symbol in named):
        named = [each for each in named if not each[3]]
    groups: dict[str, dict[str, int]] = {}
    for _, column, name, symbol in named:
        groups.setdefault(symbol, {}).setdefault(name, column)
    plain = groups.get("", {})
    date, symbol_column = plain.pop("date"), plain.pop("symbol", None)
    folded = [_fold(cell) for cell in header]
    if len(same := [each for each in named if each[2:] == ("close", "")]) > 1 and same[0][0] == same[1][0]:
        raise Unreadable(f"several columns are named {header[same[0][1]]!r}. Keep one, or put a row of symbols below.")
    for group in groups.values():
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
    symbol_column = symbol_column if "" in groups else None
    may_be_name = symbol_column is not None and folded[symbol_column] in _MAYBE_NAMES
    volume = " ".join(header[group["volume"]] for group in groups.values() if "volume" in group)
    unit = next((unit for pattern, unit in _VOLUME_UNITS if re.search(pattern, volume, re.IGNORECASE)), 1)
    return Layout(separator, first_row, len(header), date, symbol_column, groups, is_yfinance, may_be_name, unit)


def _cells(line: str, separator: str) -> list[str]:
    line = re.sub(r"(?i)\b(adj\.?|adjusted|stock) (?=close|splits)", r"\1", line) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _score(cells: list[str]) -> int:
    """How many fields the cells name, if they could be a header at all."""
    if _date_of_closes(cells) is not None:
        return 1
    fields = [field for cell in cells if (field := _field(cell))]
    names = {field[0] for field in fields}
    is_prose = len(fields) * 8 < len(cells)
    has_dates = len(names) > 1 or len(fields) > 1 or not cells or not cells[0]
    return len(names) + 1 if names - {"date", "symbol"} and has_dates and not is_prose else 0


def _date_of_closes(cells: list[str]) -> int | None:
    """The column of dates, if this is the header of a table of closes: Date,AAPL,MSFT. pandas may not name it."""
    if len(cells) < 2:
        return None
    date = int(not cells[0] and _fold(cells[1]) == "date")
    if cells[date] and not ((first := _field(cells[date])) and first[0] in ("date", "symbol")):
        return None
    rest = [cell for cell in cells[date + 1 :] if cell]
    if cells[date] and len(rest) > 1 and all(cell.islower() and len(cell) <= 5 and not _field(cell) for cell in rest):
        rest = [cell.upper() for cell in rest]
    are_tickers = all(re.fullmatch(_TICKER, cell) and re.search("[A-Z]", cell) for cell in rest)
    # LOW, C and O are symbols as well as fields.
    are_fields = sum(_field(cell) is not None for cell in rest) * 2 > len(rest) or bool(
        {"CLOSE", "PRICE", "LAST"} & set(rest)
    )
    return date if rest and are_tickers and not are_fields else None


def _with_tickers(fields: list[_Field | None], row: list[str]) -> list[_Field | None] | None:
    """The fields with their symbols, if `row` is the other level of a pandas header, as yfinance saves it."""
    labels = [column for column, cell in enumerate(row) if _fold(cell) in ("ticker", "tickers", "symbol", "symbols")]
    prices = {at: field for at, field in enumerate(fields) if field and field[0] != "date" and at not in labels}
    cells = {column: row[column] if column < len(row) else "" for column in prices}
    are_tickers = all(re.fullmatch(_TICKER, cell.upper()) and not _NUMBER.fullmatch(cell) for cell in cells.values())
    if not (prices and are_tickers and (labels or len(set(prices.values())) < len(prices))):
        return None
    return [
        (*prices[at][:2], cells[at]) if at in prices else field if field and field[0] == "date" else None
        for at, field in enumerate(fields)
    ]


@lru_cache(maxsize=4096)
def _field(cell: str) -> _Field | None:
    cell = re.sub(r"\s*(Close price adjusted|Adjusted close price) .*", "", cell)  # a tooltip, copied from a page
    if len(cell) > 60:
        return None
    # A unit or a number may go with the name: "Close (USD)", "4. close".
    bare = re.sub(r"^\d+[a-z]?\.\s|\s*[(\[][^,]*[)\]]$|\s+(in )?(USD|EUR|GBP|THB)$", "", cell)
    for text in (cell, bare):
        for spelling in (_fold(text), re.sub(r"^(px|price|daily)|price$", "", _fold(text))):
            if spelling in _SPELLINGS:
                field, rank = _SPELLINGS[spelling]
                return field, 2 * rank + (text != cell), ""  # Volume before Volume (USD)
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
