"""Reads a model's search space from `[tune.space]` and checks it, or supplies a default one."""

from typing import Any

from bot.core.errors import BadInput, suggest
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.models.recurrent.model import Recurrent
from bot.research.model_settings import with_indicators
from bot.research.tuning.search_settings import TuneSettings
from bot.research.tuning.search_space import LENGTH_KEYS, SearchSpace, is_numeric

_MOST_VALUES = 200
_MOST_LAYERS = 8
_NETWORK_KEYS = ("units", *Recurrent.model_fields)
_UNTUNABLE_KEYS = ("horizon", "scope", "use", "per_symbol")  # these change what is forecast, or which fit forecasts it
_DEFAULT_GREEDY_KEYS = ("units", "dropout", "window", "batch", *LENGTH_KEYS)

# The default for a network that learns from the last day of each sample only (stretch = 1), as the classic recipes do.
_SINGLE_DAY_SPACE = {
    "units": [10, 30, 50, 70],
    "dropout": [0.0, 0.1, 0.2, 0.3],
    "window": [30, 50, 70, 90],
    "batch": [10, 20, 40],
    "epochs": [10, 20, 30, 40, 50, 60, 70, 80, 90],
}
# The default for one that learns from many days of each sample, as `lstm` and `gru` do.
_MANY_DAYS_SPACE = {
    "units": [8, 16, 24, 32],
    "dropout": [0.0, 0.1, 0.2],
    "window": [16, 32, 64],
    "batch": [32, 64],
    "steps": [10, 25, 50, 100, 200, 350, 500],
}


def space_for(model: str, catalog: Catalog, settings: TuneSettings) -> SearchSpace:
    """`[tune.space.MODEL]`, or else the keys of `[tune.space]` that apply to the model, or else a default.

    Raises BadInput for a key or value that the model would refuse, so that it is found before any training.
    """
    spec = catalog.spec(model)
    model_tables = _model_tables(settings, catalog)
    table = model_tables.get(model) or _shared_table(settings, spec) or _default_table(model, spec, settings.search)
    if not table:
        raise BadInput(
            f"{model} has no settings to tune. List those to try under [tune.space.{model}], or name a model."
        )
    where = f"config/bot.toml: [tune.space.{model}]" if model in model_tables else "config/bot.toml: [tune.space]"
    for key in table:
        if key in _UNTUNABLE_KEYS:
            raise BadInput(f"{where}: {key} cannot be tuned. Set it under [models.{model}].")
        if not _may_have(spec, key):
            raise BadInput(f"{where}: {model} has no setting '{key}'. {suggest(key, _known_keys(spec))}")
    values = {key: _distinct_values(listed, f"{where}: {key}") for key, listed in table.items()}
    space = SearchSpace(values, is_network=spec.kind == "recurrent")
    if space.is_network:
        _check_network_values(space, where)
    try:
        space.covering_specs(model, catalog)
    except BadInput as error:  # the catalog blames the model's own table, but the value came from the space
        raise BadInput(str(error).replace(f"config/bot.toml: [models.{model}]", where)) from None
    return space


def _known_keys(spec: ModelSpec) -> tuple[str, ...]:
    return _NETWORK_KEYS if spec.kind == "recurrent" else tuple(spec.settings)


def _may_have(spec: ModelSpec, key: str) -> bool:
    """Any key passes for a user's forecaster, which checks its own settings when it is built."""
    return spec.kind == "custom" or key in _known_keys(spec)


def _model_tables(settings: TuneSettings, catalog: Catalog) -> dict[str, dict[str, Any]]:
    """Each `[tune.space.MODEL]` table, by model."""
    tables = {key: table for key, table in settings.space.items() if isinstance(table, dict)}
    for key in tables:
        if key not in catalog.names:
            raise BadInput(
                f"config/bot.toml: [tune.space.{key}] names no model. A setting's values go in a list, such as "
                f"window = [30, 60]. {suggest(key, catalog.names)}"
            )
    return tables


def _shared_table(settings: TuneSettings, spec: ModelSpec) -> dict[str, Any]:
    """The keys directly under `[tune.space]`, less those that are meant for networks if this model lacks them.

    Any other key that the model lacks is kept, so that it is reported as a misspelling.
    """
    shared = {key: values for key, values in settings.space.items() if not isinstance(values, dict)}
    return {key: values for key, values in shared.items() if _may_have(spec, key) or key not in _NETWORK_KEYS}


def _default_table(model: str, spec: ModelSpec, algorithm: str) -> dict[str, Any]:
    if spec.kind not in ("recurrent", "bayes"):
        return {}
    inputs = [spec.settings["inputs"], with_indicators(spec.settings["inputs"])]
    if spec.kind == "bayes":
        return {"window": [1, 2, 3, 5, 9], "inputs": inputs}
    table: dict[str, Any] = {**(_SINGLE_DAY_SPACE if spec.settings["stretch"] == 1 else _MANY_DAYS_SPACE)}
    table |= {"layers": [1, 2], "inputs": inputs}
    if model != spec.settings["cell"]:  # a model that is named after its cell, such as gru, keeps that cell
        table["cell"] = ["lstm", "gru", "rnn"]
    if algorithm == "greedy":
        return {key: values for key, values in table.items() if key in _DEFAULT_GREEDY_KEYS}
    return table


def _distinct_values(values: Any, where: str) -> list[Any]:
    """One setting's list without repeats, and sorted if it holds numbers."""
    if not isinstance(values, list) or not 0 < len(values) <= _MOST_VALUES:
        example = [10, 20] if isinstance(values, list) else [values]
        raise BadInput(f"{where} must be a list of 1 to {_MOST_VALUES} values to try, such as {example}.")
    distinct = [value for index, value in enumerate(values) if value not in values[:index]]  # lists cannot go in a set
    return sorted(distinct) if is_numeric(distinct) else distinct


def _check_network_values(space: SearchSpace, where: str) -> None:
    """Catch a model's own `layers` or `inputs` list that was copied in where a list of choices belongs."""
    for layers in space.values.get("layers", ()):
        is_depth = isinstance(layers, int) and 1 <= layers <= _MOST_LAYERS
        is_widths = isinstance(layers, list) and "units" not in space.values
        if not (is_depth or is_widths):
            raise BadInput(
                f"{where}: layers takes depths from 1 to {_MOST_LAYERS}, such as [1, 2], with the widths in units; "
                "or else, without units, whole lists, such as [[50], [50, 20]]."
            )
    if not all(isinstance(inputs, list) for inputs in space.values.get("inputs", ())):
        raise BadInput(f'{where}: inputs takes a list for each choice, such as [["close"], ["close", "macd"]].')
