"""`Fit`, the result of one training run, and the files that keep it."""

import hashlib
import json
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from bot.core.formats import Fields, Format
from bot.forecast.lifecycle.array_store import ArrayStore
from bot.forecast.models.catalog import ModelSpec
from bot.forecast.models.estimator import Fitted


def digest(*values: Any) -> str:
    """A hash of JSON values, as 32 hex digits. Stored keys and model ids come from it, so it must not change."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Fit:
    """What one training run learnt, for one group of symbols."""

    key: str  # a digest of the spec, the symbols and the training bars
    spec: ModelSpec
    symbols: tuple[str, ...]
    trained_until: date  # the last day that it learnt from
    fitted: Fitted


def _name_the_description_fields(fields: Fields) -> None:
    """Version 1 described a fit by a list."""
    names = ("kind", "settings", "file", "symbols", "trained_until")
    fields["description"] = dict(zip(names, fields["description"], strict=True))


# Append an upgrade to add or rename a field of the description, a model's setting or one of its arrays. It finds them
# in fields["description"], fields["description"]["settings"] and fields["arrays"]. The description's "kind" says which
# model the file is of; a "custom" one's settings and arrays are the user's.
FIT_FORMAT = Format("A model file", upgrades=(_name_the_description_fields,))


class FitStore(ArrayStore):
    """Fits by key."""

    def __init__(self, folder: Path, method_version: int, file_format: Format = FIT_FORMAT) -> None:
        super().__init__(folder, method_version, file_format)

    def save(self, fit: Fit) -> None:
        """The source of a user's forecaster is left out: no model file holds code."""
        description = {
            "kind": fit.spec.kind,
            "settings": fit.spec.settings,
            "file": fit.spec.file,
            "symbols": fit.symbols,
            "trained_until": fit.trained_until,
        }
        self.write(fit.key, description, fit.fitted)

    def load(self, key: str, source: str) -> Fit | None:
        """None if the file is missing or damaged. `source` is the text of the user's forecaster, or else empty."""
        if not (stored := self.read(key)):
            return None
        description, arrays = stored
        spec = ModelSpec(description["kind"], description["settings"], description["file"], source)
        return Fit(key, spec, tuple(description["symbols"]), date.fromisoformat(description["trained_until"]), arrays)
