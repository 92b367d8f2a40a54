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
from bot.core.user_code import FORECASTERS, load_class, python_files
from bot.forecast.forecasts import BASELINE, MAX_HORIZON
from bot.forecast.models.bayes import NaiveBayes
from bot.forecast.models.ensemble import Ensemble
from bot.forecast.models.estimator import MIN_TRAINING_SAMPLES, Estimator, TrainingDataSettings
from bot.forecast.models.forecaster import Forecaster
from bot.forecast.models.garch import Garch
from bot.forecast.models.recurrent.model import Recurrent

Table = Mapping[str, Any]  # settings, as a table of the config gives them
ESTIMATORS: dict[str, type[Estimator]] = {"recurrent": Recurrent, "bayes": NaiveBayes, "garch": Garch}

# The "classic" presets are textbook models, kept for comparison. Their networks learn one symbol's price levels.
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
# The built-in models by name: the kind, and the settings that differ from that kind's defaults.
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
    """A model's kind and settings as plain data: all that a worker needs to build its estimator.

    The keys of stored fits are digests of these fields, names included. Changing one retrains every model.
    """

    kind: str  # a key of ESTIMATORS, "ensemble", or "custom" for a user's forecaster
    settings: dict[str, Any]
    file: str = ""  # for a user's forecaster, the NAME of forecasters/NAME.py
    source: str = ""  # and the text of that file

    def build(self) -> Estimator:
        """The estimator. For a user's forecaster this runs their code, so call it only in a worker."""
        if self.kind == "custom":
            forecaster: type[Forecaster] = load_class(FORECASTERS, self.file, self.source, Forecaster, "predict")
            return forecaster.checked(self.settings, f"{FORECASTERS}/{self.file}.py")
        return ESTIMATORS[self.kind].model_validate(self.settings)

    @property
    def training_data(self) -> TrainingDataSettings:
        given = {key: self.settings[key] for key in TrainingDataSettings.model_fields if key in self.settings}
        return TrainingDataSettings(**given)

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
        """How many bars a symbol needs before the model can be trained on it."""
        return ceil((self.warm_up + self.horizon + MIN_TRAINING_SAMPLES) / (1 - self.training_data.holdout))


class Catalog:
    """Every model that a workspace can name. Making one checks the config's model tables, and runs no user's code."""

    def __init__(self, config: Config, forecasters: Path) -> None:
        self._tables = config.models
        self._groups = config.groups
        self._files = python_files(forecasters)
        for name in self._files.keys() & PRESETS.keys():
            raise BadInput(f"{FORECASTERS}/{name}.py has the name of a built-in model. Rename the file.")
        self.names = tuple(dict.fromkeys([*PRESETS, *self._files, *self._tables]))
        # These calls are made for the BadInput that they raise on a bad table or a bad ensemble.
        for name in self._tables:
            self.specs(name)
        self.with_members([*config.forecast.models, *self._tables])

    def spec(self, name: str, symbol: str | None = None, **changes: Any) -> ModelSpec:
        """A model's settings: its preset, overridden by the config's table, `symbol`'s own table and `changes`."""
        if name not in self.names:
            raise BadInput(f"There is no model '{name}'. {suggest(name, self.names)}")
        where = f"config/bot.toml: [models.{name}]"
        table = dict(self._tables.get(name, {}))
        base = table.pop("use", name)
        table.pop("per_symbol", None)
        bases = [*PRESETS, *self._files]
        if base not in bases:
            cure = f'{suggest(str(base), bases)} A model of your own needs use = "MODEL", or a file in {FORECASTERS}/.'
            raise BadInput(f"{where}: there is no model '{base}'. {cure}")
        kind, settings = PRESETS.get(base, ("custom", {}))
        for overrides in (table, self._per_symbol(name).get(symbol or "", {}), changes):
            if kind == "recurrent" and (overrides.get("epochs") or overrides.get("steps")):
                # Both say how long to train, so giving either one replaces both.
                settings = {**settings, "epochs": None, "steps": None}
            settings = {**settings, **overrides}
        if kind != "custom":
            checked = (Ensemble if kind == "ensemble" else ESTIMATORS[kind]).checked(settings, where)
            return ModelSpec(kind, checked.model_dump(mode="json"))
        try:
            plain_name(base)
        except ValueError as error:
            raise BadInput(f"Rename {FORECASTERS}/{base}.py: {error}") from None
        # Only a worker can check a user's own settings. Garch has just those that all models share, so it checks them.
        Garch.checked({key: settings[key] for key in Estimator.model_fields if key in settings}, where)
        return ModelSpec(kind, dict(settings), base, read_text(self._files[base]))

    def _per_symbol(self, name: str) -> dict[str, Table]:
        """The tables under [models.NAME.per_symbol], by symbol."""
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
        """The members of any ensembles among `names`, followed by `names` themselves. Each is listed once."""
        members = [member for name in names for member in self.members(name)]
        for member in filter(self.members, members):
            raise BadInput(f"The ensemble '{member}' is a member of an ensemble. List its members there instead.")
        return tuple(dict.fromkeys([*members, *names]))

    def trainable(self, names: Sequence[str]) -> tuple[str, ...]:
        """The models to train for `names`: each ensemble gives way to its members."""
        return tuple(name for name in self.with_members(names) if not self.members(name))

    def specs(self, name: str) -> list[ModelSpec]:
        """The model's general spec, and that of each symbol with a table of its own."""
        return [self.spec(name, symbol) for symbol in (None, *self._per_symbol(name))]

    def fit_groups(self, name: str, symbols: Sequence[str]) -> list[tuple[ModelSpec, tuple[str, ...]]]:
        """The spec and the symbols of each of the model's fits. A symbol with a table of its own is fitted alone."""
        general, own_tables = self.spec(name), self._per_symbol(name)
        groups = self._split(sorted(set(symbols) - own_tables.keys()), general.training_data.scope)
        alone = [(self.spec(name, symbol), (symbol,)) for symbol in sorted(own_tables.keys() & set(symbols))]
        return [*((general, group) for group in groups if group), *alone]

    def _split(self, symbols: list[str], scope: str) -> list[tuple[str, ...]]:
        """`symbols` in the groups that train together, some of which may be empty."""
        if scope == "pooled":
            return [tuple(symbols)]
        groups = []
        if scope == "group":
            for members in self._groups.values():
                groups.append(tuple(symbol for symbol in symbols if symbol in members))
                symbols = [symbol for symbol in symbols if symbol not in members]
        return [*groups, *((symbol,) for symbol in symbols)]
