"""`ServedModel`: the stored record of a trained model."""

import json
from dataclasses import asdict, dataclass
from datetime import date

from bot.core.formats import Fields, Format
from bot.forecast.lifecycle.fit_store import digest
from bot.forecast.models.catalog import ModelSpec


def _spell_out_field_names(fields: Fields) -> None:
    fields["settings_digest"] = fields.pop("recipe")
    fields["source_digest"] = fields.pop("code", "")
    fields["waiting_symbols"] = fields.pop("waiting")
    fields["fit_keys"] = fields.pop("keys")


# Append an upgrade to add or rename a field of `ServedModel`.
SERVED_MODEL_FORMAT = Format("The record of a trained model", upgrades=(_spell_out_field_names,))


@dataclass(frozen=True)
class ServedModel:
    """Which fits make up a trained model, and what is needed to tell when it is stale.

    The ledger keeps one for each model in service, and the train log one for each model that `paperbot train` made.
    So despite the name, a record may be of a model that has never been in service.
    """

    model_id: str  # the model's name and a digest of `fit_keys`; it is logged with every forecast
    trained_until: date  # the last bar that it learnt from; before `trained_on` if the newest days were held out
    trained_on: date  # the trading day on which the training was run; its age counts from here
    reviewed_on: date  # that day, or the last one on which a replacement was refused
    reads_from: date  # the first bar that its forecasts need
    settings_digest: str  # of the settings and the symbols that were asked for; if they change, it is retrained
    waiting_symbols: tuple[str, ...]  # those that had too little history to train on
    fit_keys: tuple[str, ...]  # its fits in the `FitStore`
    source_digest: str  # of the user's forecaster that trained it; empty for a built-in model

    def to_json(self) -> str:
        return json.dumps(SERVED_MODEL_FORMAT.to_json(asdict(self)), default=str)

    @classmethod
    def from_json(cls, text: str) -> "ServedModel":
        """Reads a record of this release or an earlier one. Raises NewerFormat for one of a later release."""
        fields = SERVED_MODEL_FORMAT.from_json(json.loads(text))
        for name in ("trained_until", "trained_on", "reviewed_on", "reads_from"):
            fields[name] = date.fromisoformat(fields[name])
        for name in ("waiting_symbols", "fit_keys"):
            fields[name] = tuple(fields[name])
        return cls(**fields)


def source_digest(spec: ModelSpec) -> str:
    """A digest of the text of a user's forecaster; empty for a built-in model."""
    return digest(spec.source) if spec.source else ""
