"""`config/bot.toml`, typed. Strategies, models and tuning check their own tables."""

import ipaddress
import re
import tomllib
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from bot.core.errors import BadInput
from bot.core.formats import Format
from bot.core.names import canonical_symbol, plain_name
from bot.core.secrets import redact
from bot.core.settings import Settings

PAPER_URL = "https://paper-api.alpaca.markets"
MAX_SYMBOLS = 10_000
ACCOUNT = "account"
# The ledger keeps a copy of the config. To rename or remove a key, add an upgrade here for that copy.
CONFIG_FORMAT = Format("The stored config")

Symbol = Annotated[str, AfterValidator(canonical_symbol)]
Name = Annotated[str, AfterValidator(plain_name)]
Share = Annotated[float, Field(gt=0, le=1)]


def loopback_url(url: str) -> str:
    """The URL rebuilt from its checked parts, so that no other parser can read another host into it."""
    parts = urlsplit(url.strip())
    host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        address = None
    if address is None or not address.is_loopback or parts.scheme != "http" or "@" in parts.netloc:
        raise ValueError(
            "paperbot is paper only. Remove this key, or give a loopback address such as http://127.0.0.1:8123."
        )
    return f"http://{f'[{address}]' if address.version == 6 else address}:{parts.port or 80}"


class DataSettings(Settings):
    source: Literal["yahoo", "alpaca", "files"] = "yahoo"
    path: str = "prices"
    calendar: str = "XNYS"
    start: date = date(2000, 1, 1)
    feed: Literal["sip", "iex"] = "sip"
    timeout_seconds: float = Field(default=15, gt=0, le=300)
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    url: Annotated[str, AfterValidator(loopback_url)] | None = None


class BrokerSettings(Settings):
    kind: Literal["simulator", "alpaca"] = "simulator"
    cash: float = Field(default=100_000, gt=0, le=1e12)
    cost_bps: float = Field(default=5, ge=0, le=1000)
    url: str = PAPER_URL
    timeout_seconds: float = Field(default=15, gt=0, le=300)

    @field_validator("url")
    @classmethod
    def _paper_or_loopback(cls, url: str) -> str:
        return PAPER_URL if url.rstrip("/").removesuffix("/v2") == PAPER_URL else loopback_url(url)


class Limits(Settings):
    max_weight: Share | None = None
    capital: float | None = Field(default=None, gt=0)
    # The no-trade band: no order is placed for a change smaller than this share of the target position.
    band: float = Field(default=0.05, ge=0, lt=1)
    min_order: float = Field(default=5, ge=0)
    stop_loss: Share | None = None
    max_drawdown: Share | None = None
    cool_off_days: int = Field(default=10, ge=1)
    # The time limit on a user's code: for loading it, for one decision, and for one day of a forecaster's forecasts.
    strategy_seconds: float = Field(default=20, gt=0)


class ForecastSettings(Settings):
    models: tuple[Name, ...] = ("ensemble",)
    retrain_days: int = Field(default=21, ge=1)
    max_age_days: int = Field(default=126, ge=1)
    # The time limit on one fit. The service also gives up on the fits that remain once it has trained for this long.
    training_minutes: float = Field(default=60, gt=0)


class Config(Settings):
    symbols: tuple[Symbol, ...] = Field(default=(), max_length=MAX_SYMBOLS)
    benchmark: Symbol = "SPY"
    strategy: Name = "consensus"
    shadows: tuple[Name, ...] = ()
    data: DataSettings = DataSettings()
    broker: BrokerSettings = BrokerSettings()
    limits: Limits = Limits()
    forecast: ForecastSettings = ForecastSettings()
    strategies: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    models: dict[Name, dict[str, Any]] = Field(default_factory=dict)
    groups: dict[Name, tuple[Symbol, ...]] = Field(default_factory=dict)
    tune: dict[str, Any] = Field(default_factory=dict)

    @field_validator("symbols", "shadows")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _no_shadow_named_account(self) -> Self:
        if ACCOUNT in self.shadows:
            raise ValueError(f"shadows: '{ACCOUNT}' is the main book's name. Give the strategy another.")
        return self

    def to_json(self) -> dict[str, Any]:
        return CONFIG_FORMAT.to_json(self.model_dump(mode="json"))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls.checked(CONFIG_FORMAT.from_json(stored), "The config stored in the ledger")

    @property
    def books(self) -> dict[str, str]:
        """The name of each book's strategy, by the book's name. The account comes first."""
        return {ACCOUNT: self.strategy} | {name: name for name in self.shadows}


def parse_config(text: str) -> Config:
    lines = text.splitlines()
    try:
        tables = tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        # Escaped, so that a curly quote or a no-break space shows.
        seen = f" The line reads {redact(lines[int(place[1]) - 1])[:80]!a}." if place else ""
        cure = "Use plain spaces and straight quotes, and write a Windows path with / or in 'single quotes'."
        raise BadInput(f"config/bot.toml is not valid TOML: {error}.{seen} {cure}") from None
    return Config.checked(tables, "config/bot.toml")
