"""Typed settings that refuse an unknown key with the nearest spelling."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from bot.core.errors import BadInput, suggest


class Settings(BaseModel):
    """The base of every table of settings: frozen, with no unknown keys, NaN or infinity."""

    # `defer_build` leaves building a validator until its first use, which shortens start-up.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields) or 'It takes no settings.'}")
        return values

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: str) -> Self:
        """Build from a user's table. `where` names the table in the error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"])
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                problem += f", not {first['input']!r}."
            raise BadInput(": ".join(filter(None, (where, key, problem)))) from None
