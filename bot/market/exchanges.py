"""Which exchange a symbol belongs to, and the rule of one exchange to a workspace."""

import re
from collections.abc import Sequence

from bot.core.config import Config
from bot.core.errors import BadInput

US = "XNYS"
# Yahoo's suffixes and their calendars. Anything else after a dot is a share class.
_SUFFIXES = dict(
    re.findall(
        r"(\w+):(\w+)",
        """AS:XAMS AT:ASEX AX:XASX BA:XBUE BD:XBUD BK:XBKK BO:XBOM BR:XBRU CO:XCSE DE:XETR DU:XDUS F:XFRA HE:XHEL
        HK:XHKG HM:XHAM IC:XICE IR:XDUB IS:XIST JK:XIDX JO:XJSE KL:XKLS KQ:XKRX KS:XKRX L:XLON LS:XLIS MC:XMAD
        ME:XMOS MI:XMIL MX:XMEX NS:XBOM NZ:XNZE OL:XOSL PA:XPAR PS:XPHS RO:XBSE SA:BVMF SI:XSES SN:XSGO SR:XSAU
        SS:XSHG ST:XSTO SW:XSWX SZ:XSHG T:XTKS TA:XTAE TO:XTSE TW:XTAI TWO:XTAI V:XTSE VI:XWBO WA:XWAR""",
    )
)
# Exchanges that keep another one's trading days, and so may share a workspace with it.
_SAME_DAYS = {"XFRA": "XETR", "XDUS": "XETR", "XHAM": "XETR"}


def exchange_of_suffix(symbol: str) -> str | None:
    """The calendar that the symbol's suffix names, such as XBKK for PTT.BK. None without such a suffix."""
    return _SUFFIXES.get(symbol.rpartition(".")[2]) if "." in symbol else None


def is_share(symbol: str) -> bool:
    """Not an index (^GSPC), a currency or future (EURUSD=X) or a coin (BTC-USD)."""
    return not re.search(r"[\^=]|-[A-Z]{3}$", symbol)


def is_us_share(symbol: str) -> bool:
    """Whether it is spelt like a US stock or fund, which are all that Alpaca has."""
    return is_share(symbol) and not exchange_of_suffix(symbol)


def check_exchange(symbols: Sequence[str], config: Config, calendar: str, imported: Sequence[str]) -> None:
    """Raises BadInput unless all the symbols trade on the workspace's calendar, and at Alpaca if it is used."""
    examples: dict[str | None, str] = {}  # the first symbol of each exchange; None is for those with no suffix
    for symbol in filter(is_share, symbols):
        exchange = exchange_of_suffix(symbol)
        examples.setdefault(exchange and _SAME_DAYS.get(exchange, exchange), symbol)
    if "alpaca" in (config.broker.kind, config.data.source):
        foreign = [symbol for symbol in symbols if not is_us_share(symbol)]
        if foreign or calendar != US:
            raise BadInput(
                f"Alpaca has US stocks and funds only, not {foreign[0] if foreign else f'those of {calendar}'}. "
                'For other markets use broker.kind = "simulator", and data.source = "yahoo" or "files".'
            )
    if len(examples) > 1:
        one, other, *_ = examples.values()
        raise BadInput(
            f"{one} and {other} trade on different exchanges, whose days and currencies differ. "
            "List one exchange's symbols in config/bot.toml, and give the other a workspace of its own."
        )
    for exchange, symbol in examples.items():
        # A file's name need not carry a suffix, but at Yahoo a bare symbol is a US one.
        home = exchange or (US if config.data.source == "yahoo" and symbol not in imported else None)
        if home and home != _SAME_DAYS.get(calendar, calendar):
            cure = "" if exchange else ", or add the exchange's suffix to the symbol, as in PTT.BK"
            raise BadInput(
                f"{symbol} trades on {home}, but this workspace's calendar is {calendar}. "
                f'Set calendar = "{home}" under [data] in config/bot.toml{cure}.'
            )
