"""A search space: the grid of settings that a search may try."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from bot.forecast.models.catalog import Catalog, ModelSpec

# For each setting of a space, the index of the chosen value. In {"units": [8, 16], "dropout": [0.0, 0.2]},
# the candidate (1, 0) has 16 units and no dropout.
Candidate = tuple[int, ...]

LENGTH_KEYS = ("epochs", "steps")  # the two ways to say how long a network trains; a model uses one of them


@dataclass(frozen=True)
class SearchSpace:
    """The values that each setting may take. Each setting is one axis of the grid."""

    values: dict[str, list[Any]]  # numbers are in ascending order
    is_network: bool

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of values on each axis."""
        return tuple(len(values) for values in self.values.values())

    @property
    def length_axis(self) -> int | None:
        """The axis of `epochs` or `steps`, if any. One training run can be scored at every value on it."""
        if not self.is_network:
            return None
        return next((axis for axis, key in enumerate(self.values) if key in LENGTH_KEYS), None)

    @property
    def trial_count(self) -> int:
        """How many trials it takes to score every candidate."""
        return prod(size for axis, size in enumerate(self.sizes) if axis != self.length_axis)

    def trial_of(self, candidate: Candidate) -> Candidate:
        """The trial that a candidate belongs to. A trial is identified by its shortest candidate."""
        return candidate if self.length_axis is None else _with_index(candidate, self.length_axis, 0)

    def candidates_of(self, trial: Candidate) -> list[Candidate]:
        """The trial at each length, shortest first."""
        return [trial] if self.length_axis is None else self._along(trial, self.length_axis)

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        """The candidates that differ from this one in one setting at most. It is listed itself once for each axis."""
        return [neighbour for axis in range(len(self.values)) for neighbour in self._along(candidate, axis)]

    def values_of(self, candidate: Candidate) -> dict[str, Any]:
        return {key: values[index] for (key, values), index in zip(self.values.items(), candidate, strict=True)}

    def overrides(self, candidate: Candidate, current: Mapping[str, Any]) -> dict[str, Any]:
        """The keys to set on a model whose settings are `current`, to make it this candidate.

        A network takes `layers` as a list of widths. A space may instead vary the width of every layer as `units`,
        and their number as `layers`, so those two are turned into such a list.
        """
        chosen = self.values_of(candidate)
        if not self.is_network or ("units" not in chosen and "layers" not in chosen):
            return chosen
        units = chosen.pop("units", None)
        layers = chosen.pop("layers", current["layers"])
        if isinstance(layers, int):  # a depth: repeat the current first layer
            layers = current["layers"][:1] * layers
        if units is not None:
            layers = [units] * len(layers)
        return {"layers": layers} | chosen

    def covering_specs(self, model: str, catalog: Catalog) -> list[ModelSpec]:
        """A few versions of the model that use every value between them, to check in place of the whole grid.

        Each has all its settings but one at their highest, so they include the one that needs the most history.
        Raises BadInput if the model refuses a value.
        """
        highest = tuple(size - 1 for size in self.sizes)
        current = catalog.spec(model).settings
        return [catalog.spec(model, **self.overrides(candidate, current)) for candidate in self.neighbours(highest)]

    def _along(self, candidate: Candidate, axis: int) -> list[Candidate]:
        return [_with_index(candidate, axis, index) for index in range(self.sizes[axis])]


def _with_index(candidate: Candidate, axis: int, index: int) -> Candidate:
    return (*candidate[:axis], index, *candidate[axis + 1 :])


def is_numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)
