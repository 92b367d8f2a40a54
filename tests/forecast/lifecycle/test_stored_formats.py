"""Model files and records of earlier releases open, and those of later ones are left alone."""

import hashlib
import io
import json
from dataclasses import fields, replace
from datetime import date

import numpy as np
import pytest

from bot.core.formats import Format, NewerFormat
from bot.forecast.forecasts import ARRAYS
from bot.forecast.lifecycle.fit_store import FIT_FORMAT, Fit, FitStore
from bot.forecast.lifecycle.fitting import METHOD_VERSION
from bot.forecast.lifecycle.served_model import SERVED_MODEL_FORMAT, ServedModel
from bot.forecast.lifecycle.train_log import TrainLog
from bot.forecast.lifecycle.walk_forward import WALK_FORMAT
from bot.forecast.models.catalog import ModelSpec
from tests.forecast.helpers import ECHO, evening, figures, write_forecaster
from tests.support import random_bars

BARS = random_bars(("AAA", "BBB"), "2021-01-04", "2022-12-30")
FIT = Fit("abc", ModelSpec("bayes", {"window": 3}), ("AAA",), date(2022, 6, 1), {"lean": np.array([0.5, 0.25])})
FIRST_RELEASE_RECORD = (
    '{"model_id": "echo-1", "trained_until": "2022-06-01", "trained_on": "2022-06-02", "reviewed_on": "2022-06-03", '
    '"reads_from": "2021-03-01", "recipe": "r", "waiting": ["BBB"], "keys": ["abc"], "code": "c"}'
)
RECORD = ServedModel(
    model_id="echo-1",
    trained_until=date(2022, 6, 1),
    trained_on=date(2022, 6, 2),
    reviewed_on=date(2022, 6, 3),
    reads_from=date(2021, 3, 1),
    settings_digest="r",
    waiting_symbols=("BBB",),
    fit_keys=("abc",),
    source_digest="c",
)

# What each version stores. If a test of these fails, do not edit an entry: append an upgrade to the format, and add an
# entry for its new version.
RECORD_FIELDS = {
    2: "model_id trained_until trained_on reviewed_on reads_from settings_digest waiting_symbols fit_keys source_digest"
}
DESCRIPTION_FIELDS = {2: "kind settings file symbols trained_until"}
_NETWORK_SETTINGS = (
    "scope holdout horizon cell layers dropout inputs target outputs window stretch batch epochs steps optimiser "
    "learning_rate loss weight_decay smoothing shrink shortcut seed"
)
SETTINGS_AND_ARRAYS = {
    2: {
        "garch": ("scope holdout horizon", "parameters variance shape base_rate"),
        "naive_bayes": (
            "scope holdout horizon inputs window priors calibrate",
            "means variances centre spread lean move usual drift base_rate",
        ),
        "lstm": (_NETWORK_SETTINGS, "input_mean input_spread terms slopes drift usual usual_p_up base_rate weights"),
        "classic_stacked": (
            _NETWORK_SETTINGS,
            "anchor usual input_low input_span output_low output_span base_rate weights",
        ),
        "echo": ("", "slope paperbot_base_rate"),
    }
}
WALK_ARRAYS = {1: "expected_return p_up base_rate quantiles"}


def write_as_first_release(path, description, arrays):
    """A checksum and an `.npz`, with no line for the version."""
    content = io.BytesIO()
    np.savez(content, **arrays, paperbot_about=np.array(json.dumps(description)))
    checksum = hashlib.sha256(f"{METHOD_VERSION} {path.stem}".encode() + content.getvalue()).digest()
    path.write_bytes(checksum + content.getvalue())


def next_release(*upgrades):
    return Format(FIT_FORMAT.name, (*FIT_FORMAT.upgrades, *upgrades))


def test_the_record_has_the_fields_of_its_version():
    stored = json.loads(RECORD.to_json())
    assert set(stored) == {"format_version", *RECORD_FIELDS[stored["format_version"]].split()}


@pytest.mark.parametrize("name", SETTINGS_AND_ARRAYS[2])
def test_a_model_file_has_the_fields_settings_and_arrays_of_its_version(make_models, workspace, name):
    write_forecaster(workspace, "echo", ECHO)
    ((record, _),) = make_models().fit([name], BARS, ["AAA"]).values()
    description, arrays = FitStore(workspace.cache / "models", METHOD_VERSION).read(*record.fit_keys)
    assert set(description) == set(DESCRIPTION_FIELDS[FIT_FORMAT.version].split())
    settings_names, array_names = SETTINGS_AND_ARRAYS[FIT_FORMAT.version][name]
    assert (set(description["settings"]), set(arrays)) == (set(settings_names.split()), set(array_names.split()))


def test_cached_forecasts_have_the_arrays_of_their_version():
    assert set(ARRAYS) == set(WALK_ARRAYS[WALK_FORMAT.version].split())


def test_the_field_names_that_keys_are_made_of_stay_as_released():
    assert [field.name for field in fields(ModelSpec)] == ["kind", "settings", "file", "source"]


def test_a_record_of_the_first_release_opens():
    assert ServedModel.from_json(FIRST_RELEASE_RECORD) == RECORD == ServedModel.from_json(RECORD.to_json())


def test_a_model_file_of_the_first_release_opens(tmp_path):
    write_as_first_release(tmp_path / "abc.model", ["bayes", {"window": 3}, "", ["AAA"], "2022-06-01"], FIT.fitted)
    loaded = FitStore(tmp_path, METHOD_VERSION).load("abc", "")
    assert replace(loaded, fitted={}) == replace(FIT, fitted={})
    assert loaded.fitted["lean"].tolist() == [0.5, 0.25]


def test_a_later_release_can_add_and_rename_settings_and_arrays(tmp_path):
    def upgrade(stored):
        settings = stored["description"]["settings"]
        settings.update(days=settings.pop("window"), folds=3)
        stored["arrays"]["slope"] = stored["arrays"].pop("lean")

    FitStore(tmp_path, METHOD_VERSION).save(FIT)
    write_as_first_release(tmp_path / "old.model", ["bayes", {"window": 3}, "", ["AAA"], "2022-06-01"], FIT.fitted)
    for key in ("abc", "old"):
        loaded = FitStore(tmp_path, METHOD_VERSION, next_release(upgrade)).load(key, "")
        assert (loaded.spec.settings, list(loaded.fitted)) == ({"days": 3, "folds": 3}, ["slope"])


def test_a_fit_from_before_a_setting_existed_forecasts_with_its_default(make_models, workspace):
    models = make_models()
    first = evening(models, ["naive_bayes"], BARS, BARS.symbols, {})
    (fit,) = models.load("naive_bayes", first.in_service["naive_bayes"])
    del fit.spec.settings["priors"]
    FitStore(workspace.state / "models", METHOD_VERSION).save(fit)
    served = models.serve(["naive_bayes"], BARS, BARS.symbols, first.in_service)
    np.testing.assert_array_equal(figures(served.forecasts["naive_bayes"]), figures(first.forecasts["naive_bayes"]))


@pytest.mark.parametrize("method", [METHOD_VERSION, METHOD_VERSION + 1])
def test_a_newer_model_file_is_refused_by_name_and_not_trained_over(make_models, workspace, method):
    models = make_models()
    in_service = models.retrain(["naive_bayes"], BARS, BARS.symbols, {}).in_service
    (fit,) = models.load("naive_bayes", in_service["naive_bayes"])
    FitStore(workspace.state / "models", method, next_release(lambda stored: None)).save(fit)
    (path,) = (workspace.state / "models").iterdir()
    content = path.read_bytes()
    with pytest.raises(NewerFormat, match=f"{path.name}, was written by a newer paperbot"):
        models.retrain(["naive_bayes"], BARS, BARS.symbols, in_service)
    with pytest.raises(NewerFormat):
        FitStore(path.parent, METHOD_VERSION).save(fit)
    assert path.read_bytes() == content


@pytest.mark.parametrize("version", [b"1", b"0", b"x", b""])
def test_a_file_whose_version_is_damaged_counts_as_damaged_and_can_be_replaced(tmp_path, version):
    store, path = FitStore(tmp_path, METHOD_VERSION), tmp_path / "abc.model"
    store.save(FIT)
    path.write_bytes(path.read_bytes().replace(b"%d\n" % FIT_FORMAT.version, version + b"\n", 1))
    assert store.load("abc", "") is None
    store.save(FIT)
    assert store.load("abc", "").symbols == FIT.symbols


def test_the_train_log_reads_old_records_skips_damaged_ones_and_refuses_newer_ones(workspace):
    log, folder = TrainLog(workspace, "echo"), workspace.cache / "trained" / "echo"
    folder.mkdir(parents=True)
    (folder / "echo-1.json").write_text(FIRST_RELEASE_RECORD)
    (folder / "echo-2.json").write_text(FIRST_RELEASE_RECORD[:-1])
    (folder / "echo-3.json").write_text("[1]")
    assert [record for _, record in log.entries()] == [RECORD]
    newer = json.dumps({"format_version": SERVED_MODEL_FORMAT.version + 1})
    (folder / "echo-1.json").write_text(newer)
    for action in (log.entries, lambda: log.add(RECORD)):
        with pytest.raises(NewerFormat, match=r"echo-1\.json, was written by a newer paperbot"):
            action()
    assert (folder / "echo-1.json").read_text() == newer
