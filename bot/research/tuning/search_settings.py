"""The config's `[tune]` table: how to search, and for how long."""

from typing import Any, Literal

from pydantic import Field

from bot.core.settings import Settings

Measure = Literal["quantile_loss", "squared_error", "brier"]  # in order of preference

MOST_TRIALS = 10_000
_DEFAULT_TPE_TRIALS = 24


class TuneSettings(Settings):
    search: Literal["tpe", "greedy"] = "tpe"
    trials: int | None = Field(default=None, ge=1, le=MOST_TRIALS)
    minutes: float | None = Field(default=None, gt=0, le=100_000)
    per_symbol: bool = False
    horizon: int | None = Field(default=None, ge=1)
    measure: Measure | None = None
    folds: int = Field(default=3, ge=1, le=20)
    validation: float = Field(default=0.3, gt=0, le=0.8)  # the folds' share of the days before the test years
    together: int = Field(default=4, ge=1, le=1000)  # how many TPE trials run side by side
    seed: int = Field(default=0, ge=0, lt=2**32)
    space: dict[str, Any] = Field(default_factory=dict)

    @property
    def trial_budget(self) -> int:
        """The most trials that one search may start."""
        if self.trials:
            return self.trials
        if self.minutes or self.search == "greedy":  # these end without a budget in trials
            return MOST_TRIALS
        return _DEFAULT_TPE_TRIALS


def merged_settings(table: dict[str, Any], options: dict[str, Any]) -> TuneSettings:
    """The `[tune]` table, overridden by those command-line `options` that are not None."""
    TuneSettings.checked(table, "config/bot.toml: [tune]")  # alone first, so that a mistake in it names the file
    given = {key: value for key, value in options.items() if value is not None}
    if "trials" in given or "minutes" in given:  # either budget replaces both of the config's
        table = table | {"trials": None, "minutes": None}
    return TuneSettings.checked(table | given, "tune")
