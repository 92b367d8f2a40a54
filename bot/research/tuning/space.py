"""The `[tune]` table, and the settings that a search may try."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

from pydantic import Field

from bot.core.config import Config
from bot.core.errors import BadInput, suggest
from bot.core.names import canonical_symbol
from bot.core.settings import Settings
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.models.recurrent.model import Recurrent

Point = tuple[int, ...]  # for each key of a space, the position of its value
Measure = Literal["quantile_loss", "squared_error", "brier"]

INDICATORS = ("macd", "ema_20", "ema_50")
LENGTHS = ("epochs", "steps")
MOST_TRIALS = 10_000
_MOST_VALUES = 200
_NETWORK_KEYS = ("units", *Recurrent.model_fields)
_FIXED_KEYS = ("horizon", "scope", "use", "per_symbol")  # these change what is forecast, or by which fit
_GREEDY_KEYS = ("units", "dropout", "window", "batch", *LENGTHS)
_WINDOWED_SPACE = {
    "units": [10, 30, 50, 70],
    "dropout": [0.0, 0.1, 0.2, 0.3],
    "window": [30, 50, 70, 90],
    "batch": [10, 20, 40],
    "epochs": [10, 20, 30, 40, 50, 60, 70, 80, 90],
}
_STRETCHED_SPACE = {
    "units": [8, 16, 24, 32],
    "dropout": [0.0, 0.1, 0.2],
    "window": [16, 32, 64],
    "batch": [32, 64],
    "steps": [10, 25, 50, 100, 200, 350, 500],
}


class TuneSettings(Settings):
    search: Literal["tpe", "greedy"] = "tpe"
    trials: int | None = Field(default=None, ge=1, le=MOST_TRIALS)
    minutes: float | None = Field(default=None, gt=0, le=100_000)
    per_symbol: bool = False
    horizon: int | None = Field(default=None, ge=1)
    measure: Measure | None = None
    folds: int = Field(default=3, ge=1, le=20)
    validation: float = Field(default=0.3, gt=0, le=0.8)  # the share of the days before the test years
    together: int = Field(default=4, ge=1, le=1000)  # TPE trials that run side by side
    seed: int = Field(default=0, ge=0, lt=2**32)
    space: dict[str, Any] = Field(default_factory=dict)

    @property
    def most_trials(self) -> int:
        return self.trials or (MOST_TRIALS if self.minutes or self.search == "greedy" else 24)


@dataclass(frozen=True)
class SearchSpace:
    """`units` is the width of every layer, and a number in `layers` is a depth."""

    values: dict[str, list[Any]]
    network: bool

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.values.values()))

    @property
    def length_axis(self) -> int | None:
        """The position of the key whose values can all be scored along one training run."""
        return next((axis for axis, key in enumerate(self.values) if key in LENGTHS and self.network), None)

    @property
    def trials(self) -> int:
        """How many different trainings it holds."""
        return prod(size for axis, size in enumerate(self.sizes) if axis != self.length_axis)

    def trial_of(self, point: Point) -> Point:
        """The same for all points that one training run scores."""
        return point if self.length_axis is None else moved(point, self.length_axis, 0)

    def points_of(self, trial: Point) -> list[Point]:
        axis = self.length_axis
        return [trial] if axis is None else [moved(trial, axis, place) for place in range(self.sizes[axis])]

    def named(self, point: Point) -> dict[str, Any]:
        return {key: values[place] for (key, values), place in zip(self.values.items(), point, strict=True)}

    def changes(self, point: Point, current: Mapping[str, Any]) -> dict[str, Any]:
        """The point as keys of a model whose settings are `current`."""
        changes = self.named(point)
        if not self.network or changes.keys().isdisjoint(("units", "layers")):
            return changes
        units, layers = changes.pop("units", None), changes.pop("layers", current["layers"])
        if isinstance(layers, int):
            layers = current["layers"][:1] * layers
        return {"layers": layers if units is None else [units] * len(layers)} | changes


def moved(point: Point, axis: int, place: int) -> Point:
    return (*point[:axis], place, *point[axis + 1 :])


def space_for(name: str, catalog: Catalog, settings: TuneSettings) -> SearchSpace:
    """`[tune.space.NAME]`, or else what `[tune.space]` has for such a model, or else a default."""
    spec = catalog.spec(name)
    tables = {key: table for key, table in settings.space.items() if isinstance(table, dict)}
    for key in tables.keys() - set(catalog.names):
        raise BadInput(
            f"config/bot.toml: [tune.space.{key}] names no model. A setting's values go in a list, such as "
            f"window = [30, 60]. {suggest(key, catalog.names)}"
        )
    known = _NETWORK_KEYS if spec.kind == "recurrent" else tuple(spec.settings)
    general = {
        key: values
        for key, values in settings.space.items()
        if key not in tables and (key in known or key not in _NETWORK_KEYS or spec.kind == "custom")
    }
    where = f"config/bot.toml: [tune.space{f'.{name}' * (name in tables)}]"
    table = tables.get(name) or general or _default_space(name, spec, settings.search)
    if not table:
        raise BadInput(f"{name} has no settings to tune. List those to try under [tune.space.{name}], or name a model.")
    for key in table:
        if key in _FIXED_KEYS:
            raise BadInput(f"{where}: {key} cannot be tuned. Set it under [models.{name}].")
        if key not in known and spec.kind != "custom":
            raise BadInput(f"{where}: {name} has no setting '{key}'. {suggest(key, known)}")
    space = SearchSpace(
        {key: _listed(values, f"{where}: {key}") for key, values in table.items()}, spec.kind == "recurrent"
    )
    if space.network:
        _check_network(space, where)
    try:
        extremes(space, name, catalog)
    except BadInput as error:
        raise BadInput(str(error).replace(f"config/bot.toml: [models.{name}]", where)) from None
    return space


def extremes(space: SearchSpace, name: str, catalog: Catalog) -> list[ModelSpec]:
    """The model with each value in turn, while the other keys are at their last and highest."""
    last, current = tuple(size - 1 for size in space.sizes), catalog.spec(name).settings
    points = [moved(last, axis, place) for axis, size in enumerate(space.sizes) for place in range(size)]
    return [catalog.spec(name, **space.changes(point, current)) for point in points]


def _listed(values: Any, where: str) -> list[Any]:
    if not isinstance(values, list) or not 0 < len(values) <= _MOST_VALUES:
        example = [10, 20] if isinstance(values, list) else [values]
        raise BadInput(f"{where} must be a list of 1 to {_MOST_VALUES} values to try, such as {example}.")
    distinct = [value for index, value in enumerate(values) if value not in values[:index]]
    return sorted(distinct) if is_numeric(distinct) else distinct


def is_numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _check_network(space: SearchSpace, where: str) -> None:
    for layers in space.values.get("layers", ()):
        if not (isinstance(layers, int) and 1 <= layers <= 8) and not (
            isinstance(layers, list) and "units" not in space.values
        ):
            raise BadInput(
                f"{where}: layers takes depths from 1 to 8, such as [1, 2], with the widths in units; or else, "
                "without units, whole lists, such as [[50], [50, 20]]."
            )
    if not all(isinstance(inputs, list) for inputs in space.values.get("inputs", ())):
        raise BadInput(f'{where}: inputs takes a list for each choice, such as [["close"], ["close", "macd"]].')


def symbols_with_tables(config: Config, name: str) -> set[str]:
    return set(map(canonical_symbol, config.models.get(name, {}).get("per_symbol", ())))


def with_indicators(inputs: list[str]) -> list[str]:
    return list(dict.fromkeys([*inputs, *INDICATORS]))


def _default_space(name: str, spec: ModelSpec, search: str) -> dict[str, Any]:
    if spec.kind not in ("recurrent", "bayes"):
        return {}
    inputs = [spec.settings["inputs"], with_indicators(spec.settings["inputs"])]
    if spec.kind == "bayes":
        return {"window": [1, 2, 3, 5, 9], "inputs": inputs}
    space: dict[str, Any] = {**(_WINDOWED_SPACE if spec.settings["stretch"] == 1 else _STRETCHED_SPACE)}
    space |= {"layers": [1, 2], "inputs": inputs}
    if name != spec.settings["cell"]:  # the model called gru stays one
        space["cell"] = ["lstm", "gru", "rnn"]
    return {key: values for key, values in space.items() if search != "greedy" or key in _GREEDY_KEYS}
