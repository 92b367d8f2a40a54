"""Models by name: the built-in presets, the config's tables and the workspace's own forecasters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any

from bot.core.config import Config
from bot.core.errors import BadInput, suggest
from bot.core.files import read_text
from bot.core.names import canonical_symbol, plain_name
from bot.forecast.forecasts import BASELINE, MAX_HORIZON
from bot.forecast.models.bayes import NaiveBayes
from bot.forecast.models.ensemble import Ensemble
from bot.forecast.models.estimator import LEAST_SAMPLES, Estimator, Sharing
from bot.forecast.models.forecaster import load_forecaster
from bot.forecast.models.garch import Garch
from bot.forecast.models.recurrent.model import Recurrent

Table = Mapping[str, Any]
ESTIMATORS: dict[str, type[Estimator]] = {"recurrent": Recurrent, "bayes": NaiveBayes, "garch": Garch}

_CLASSIC = {
    "scope": "symbol",
    "target": "price",
    "loss": "mse",
    "stretch": 1,
    "smoothing": 0,
    "weight_decay": 0,
    "learning_rate": 0.001,
}
_MULTIDAY = _CLASSIC | {"inputs": ["open", "high", "low", "adj_close", "volume"], "batch": 10, "holdout": 0.1}
_STACKED = _CLASSIC | {"inputs": ["close"], "horizon": 1, "window": 60, "batch": 32, "epochs": 25}
_BAYES = {"scope": "symbol", "inputs": ["ratio"], "window": 9, "horizon": 1, "priors": "equal", "calibrate": False}
PRESETS: dict[str, tuple[str, Table]] = {
    "lstm": ("recurrent", {"cell": "lstm"}),
    "gru": ("recurrent", {"cell": "gru"}),
    "naive_bayes": ("bayes", {}),
    "ensemble": ("ensemble", {}),
    BASELINE: ("garch", {}),
    "classic_stacked": ("recurrent", _STACKED | {"layers": [50, 50, 50], "dropout": 0.2}),
    "classic_multiday_1": ("recurrent", _MULTIDAY | {"horizon": 1, "window": 90, "layers": [10], "epochs": 90}),
    "classic_multiday_5": ("recurrent", _MULTIDAY | {"horizon": 5, "window": 30, "layers": [70], "epochs": 60}),
    "classic_multiday": ("recurrent", _MULTIDAY | {"window": 50, "layers": [60], "epochs": 80, "dropout": 0.3}),
    "classic_bayes": ("bayes", _BAYES),
}


@dataclass(frozen=True)
class ModelSpec:
    """All that a worker needs to build a model."""

    kind: str
    settings: dict[str, Any]
    file: str = ""  # a user's forecaster: its name and its text
    source: str = ""

    def build(self) -> Estimator:
        """Runs the user's code for a forecaster of their own."""
        if self.kind == "custom":
            return load_forecaster(self.file, self.source).checked(self.settings, f"forecasters/{self.file}.py")
        return ESTIMATORS[self.kind].model_validate(self.settings)

    @property
    def sharing(self) -> Sharing:
        return Sharing(**{key: self.settings[key] for key in Sharing.model_fields if key in self.settings})

    @property
    def horizon(self) -> int:
        return int(self.settings.get("horizon", MAX_HORIZON))

    @cached_property
    def extra_symbols(self) -> tuple[str, ...]:
        return self.build().extra_symbols if self.kind in ESTIMATORS else ()

    @cached_property
    def warm_up(self) -> int:
        return self.build().warm_up if self.kind in ESTIMATORS else 0

    @cached_property
    def min_days(self) -> int:
        """Bars that a symbol needs to be trained on."""
        return ceil((self.warm_up + self.horizon + LEAST_SAMPLES) / (1 - self.sharing.holdout))


class Catalog:
    def __init__(self, config: Config, forecasters: Path) -> None:
        self._tables = config.models
        self._groups = config.groups
        self._files = {path.stem: path for path in sorted(forecasters.glob("[A-Za-z]*.py"))}
        for name in self._files.keys() & PRESETS.keys():
            raise BadInput(f"forecasters/{name}.py has the name of a built-in model. Rename the file.")
        self.names = tuple(dict.fromkeys([*PRESETS, *self._files, *self._tables]))
        for name in self._tables:
            for symbol in (None, *self._per_symbol(name)):
                self.spec(name, symbol)
        self.with_members([*config.forecast.models, *self._tables])

    def spec(self, name: str, symbol: str | None = None, **changes: Any) -> ModelSpec:
        """The preset, then the config's table, then the symbol's own table, then `changes`."""
        if name not in self.names:
            raise BadInput(f"There is no model '{name}'. {suggest(name, self.names)}")
        where = f"config/bot.toml: [models.{name}]"
        table = dict(self._tables.get(name, {}))
        base = table.pop("use", name)
        table.pop("per_symbol", None)
        bases = [*PRESETS, *self._files]
        if base not in bases:
            cure = f'{suggest(str(base), bases)} A model of your own needs use = "MODEL", or a file in forecasters/.'
            raise BadInput(f"{where}: there is no model '{base}'. {cure}")
        kind, settings = PRESETS.get(base, ("custom", {}))
        for layer in (table, self._per_symbol(name).get(symbol or "", {}), changes):
            sets_length = kind == "recurrent" and (layer.get("epochs") or layer.get("steps"))
            settings = {**settings, **({"epochs": None, "steps": None} if sets_length else {}), **layer}
        if kind != "custom":
            checked = (Ensemble if kind == "ensemble" else ESTIMATORS[kind]).checked(settings, where)
            return ModelSpec(kind, checked.model_dump(mode="json"))
        try:
            plain_name(base)
        except ValueError as error:
            raise BadInput(f"Rename forecasters/{base}.py: {error}") from None
        Garch.checked({key: settings[key] for key in Estimator.model_fields if key in settings}, where)
        return ModelSpec(kind, dict(settings), base, read_text(self._files[base]))

    def _per_symbol(self, name: str) -> dict[str, Table]:
        tables = self._tables.get(name, {}).get("per_symbol", {})
        where = f"config/bot.toml: [models.{name}]: per_symbol"
        if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
            raise BadInput(f'{where} holds a table for each symbol, such as [models.{name}.per_symbol."PTT.BK"].')
        try:
            return {canonical_symbol(symbol): table for symbol, table in tables.items()}
        except ValueError as error:
            raise BadInput(f"{where}: {error}") from None

    def members(self, name: str) -> tuple[str, ...]:
        """An ensemble's members; nothing for any other model."""
        spec = self.spec(name)
        return tuple(spec.settings["members"]) if spec.kind == "ensemble" else ()

    def with_members(self, names: Sequence[str]) -> tuple[str, ...]:
        members = [member for name in names for member in self.members(name)]
        for member in filter(self.members, members):
            raise BadInput(f"The ensemble '{member}' is a member of an ensemble. List its members there instead.")
        return tuple(dict.fromkeys([*members, *names]))

    def trainable(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in self.with_members(names) if not self.members(name))

    def specs(self, name: str) -> list[ModelSpec]:
        return [self.spec(name, symbol) for symbol in (None, *self._per_symbol(name))]

    def fit_groups(self, name: str, symbols: Sequence[str]) -> list[tuple[ModelSpec, tuple[str, ...]]]:
        """The symbols that are fitted together, with their settings. One with a table of its own is fitted alone."""
        shared, own = self.spec(name), self._per_symbol(name)
        rest = sorted(set(symbols) - own.keys())
        teams = [tuple(rest)] if shared.sharing.scope == "pooled" else []
        if shared.sharing.scope == "group":
            for group in self._groups.values():
                teams.append(tuple(symbol for symbol in rest if symbol in group))
                rest = [symbol for symbol in rest if symbol not in group]
        if shared.sharing.scope != "pooled":
            teams += [(symbol,) for symbol in rest]
        alone = [(self.spec(name, symbol), (symbol,)) for symbol in sorted(own.keys() & set(symbols))]
        return [*((shared, team) for team in teams if team), *alone]
