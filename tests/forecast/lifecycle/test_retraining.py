"""When the model in service is kept, replaced or refused."""

import shutil

import numpy as np
import pytest

from bot.core.errors import BadInput
from bot.forecast.lifecycle.served_model import ServedModel
from tests.forecast.helpers import answered, evening, figures, scaled, with_returns, without, write_forecaster
from tests.support import random_bars

BARS = random_bars(("AAA", "BBB", "CCC"), "2020-01-02", "2022-12-30")
SYMBOLS = BARS.symbols
# Expects the mean return of its last 5 training days. Its first bar's volume can make it fail.
RECENT = """
import time
import numpy as np
from bot import Forecaster, Prediction


class Recent(Forecaster):
    horizon: int = 1

    def fit(self, bars):
        trouble = bars.volume[0, 0]
        time.sleep(60 * (trouble == 1))
        if trouble == 2:
            raise RuntimeError("no luck")
        return {"mean": np.log(bars.close[-1] / bars.close[-6]) / 5 * (np.nan if trouble == 3 else 1)}

    def predict(self, fitted, bars):
        return Prediction(expected_return=fitted["mean"][:, None])
"""


@pytest.fixture
def retraining_row(calendar):
    """A row that is a retraining day."""
    return next(row for row in range(600, 630) if calendar.number(BARS.dates[row].item()) % 21 == 0)


def serve(models, names, row, in_service=None, bars=BARS, symbols=SYMBOLS):
    stored = {name: ServedModel.from_json(each.to_json()) for name, each in (in_service or {}).items()}
    return evening(models, names, bars.rows(0, row + 1), symbols, stored)


def troubled(code):
    bars = scaled(BARS, 1, ["volume"])
    bars.volume[0, 0] = code
    return bars


def test_day_by_day_on_recent_bars_equals_walking_forward(make_models):
    bars = without(without(without(BARS, slice(0, 560), 2), slice(625, 628), 0), 640, 1).rows(0, 680)
    names, models = ["ensemble", "garch", "classic_multiday", "classic_bayes"], make_models()
    days, retrained, in_service, loads = [], [], {}, []
    for stop in range(621, 681):
        known = bars.rows(0, stop)

        def history(known=known):
            loads.append(known.last_day)
            return known

        since = models.first_day_needed(in_service)
        retrained.append(models.retrain(names, known.since(since) if since else known, SYMBOLS, in_service, history))
        in_service = retrained[-1].in_service
        days.append(models.serve(names, known.since(models.first_day_needed(in_service)), SYMBOLS, in_service))
    walked = make_models(fresh=True).walk_forward(names, bars, SYMBOLS, bars.dates[620].item(), 21)
    for name, forecasts in walked.items():
        np.testing.assert_array_equal(
            np.concatenate([figures(day.forecasts[name]) for day in days]), figures(forecasts)
        )
        assert answered(forecasts)[-1].all()
        assert not answered(forecasts)[0, 2]
    assert len(loads) == sum(bool(day.trained) for day in retrained) < 12


def test_only_a_retraining_day_trains_even_when_a_dividend_rewrites_history(make_models, retraining_row):
    models = make_models()
    first = serve(models, ["ensemble"], retraining_row - 15)
    later = serve(models, ["ensemble"], retraining_row - 1, first.in_service, scaled(BARS, 0.98, ["adj_close"]))
    assert (later.trained, later.model_ids) == ((), first.model_ids)
    renewed = serve(models, ["ensemble"], retraining_row + 3, later.in_service)  # after three days of downtime
    assert renewed.trained == first.trained == ("lstm", "gru", "naive_bayes")
    assert renewed.model_ids["ensemble"] != first.model_ids["ensemble"]


def test_a_new_symbol_or_setting_is_served_that_evening(make_models, retraining_row):
    first = serve(make_models(), ["ensemble"], retraining_row, symbols=["AAA"])
    grown = serve(make_models(), ["ensemble"], retraining_row + 1, first.in_service)
    assert answered(grown.forecasts["ensemble"]).all()
    assert serve(make_models({"gru": {"seed": 1}}), ["ensemble"], retraining_row + 2, grown.in_service).trained == (
        "gru",
    )


def test_a_symbol_with_too_little_history_is_skipped_by_name(make_models):
    bars = without(BARS, slice(0, 590), 1)
    served = serve(make_models(), ["gru"], 600, bars=bars)
    assert answered(served.forecasts["gru"]).tolist() == [[True, False, True]]
    assert "BBB (11 of the 101 bars needed)" in served.notes[0]
    with pytest.raises(BadInput, match="needs 101 daily bars, and the longest, BBB, has 11"):
        make_models().check_history(["gru"], bars.rows(0, 601), ["BBB"])


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: b"", bytes.swapcase])
def test_a_damaged_file_is_retrained(make_models, workspace, retraining_row, damage):
    models = make_models()
    first = serve(models, ["naive_bayes"], retraining_row)
    (path,) = (workspace.state / "models").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    again = serve(models, ["naive_bayes"], retraining_row, first.in_service)
    assert again.trained == ("naive_bayes",)
    assert "damaged" in again.notes[0]
    np.testing.assert_array_equal(figures(again.forecasts["naive_bayes"]), figures(first.forecasts["naive_bayes"]))


def test_pruning_leaves_only_the_models_in_service(make_models, workspace, retraining_row):
    models = make_models()
    served = serve(
        models, ["naive_bayes"], retraining_row, serve(models, ["naive_bayes"], retraining_row - 15).in_service
    )
    models.prune(served.in_service.values())
    assert len(list((workspace.state / "models").iterdir())) == 1
    assert serve(models, ["naive_bayes"], retraining_row + 1, served.in_service).trained == ()


def test_a_clearly_worse_model_is_refused_until_the_next_retraining_day(make_models, workspace, retraining_row):
    returns = np.random.default_rng(0).normal(0, 0.002, BARS.close.shape)
    returns[retraining_row - 14 : retraining_row - 9] = 0.05  # misleads the replacement, which trains up to here
    bars = with_returns(BARS, returns).rows(0, retraining_row + 22)
    write_forecaster(workspace, "recent", RECENT)
    models, days = make_models(), []
    for row in range(retraining_row - 20, retraining_row + 22):
        days.append(serve(models, ["recent"], row, days[-1].in_service if days else None, bars))
    assert "refused: on 10 days that neither trained on" in days[20].notes[0]
    assert [index for index, day in enumerate(days) if day.trained] == [0, 20, 41]
    assert days[0].model_ids == days[40].model_ids != days[41].model_ids
    assert days[41].in_service["recent"].trained_until > bars.dates[retraining_row].item()
    walked = models.walk_forward(["recent"], bars, SYMBOLS, bars.dates[retraining_row - 20].item(), 21)["recent"]
    np.testing.assert_array_equal(np.concatenate([figures(day.forecasts["recent"]) for day in days]), figures(walked))


@pytest.mark.parametrize(("code", "note"), [(2, "RuntimeError: no luck"), (3, "not finite")])
def test_the_last_good_model_stays_until_it_is_too_old(make_models, workspace, retraining_row, code, note):
    write_forecaster(workspace, "recent", RECENT)
    models = make_models(forecast={"max_age_days": 30})
    first = serve(models, ["recent"], retraining_row - 1)
    failed = serve(models, ["recent"], retraining_row + 29, first.in_service, troubled(code))
    assert failed.model_ids == first.model_ids
    assert note in failed.notes[0]
    aged = serve(models, ["recent", "naive_bayes"], retraining_row + 30, failed.in_service, troubled(code))
    assert list(aged.forecasts) == ["naive_bayes"]
    assert "too old" in aged.notes[-1]
    assert "recent" in serve(models, ["recent"], retraining_row + 31, aged.in_service).forecasts


@pytest.mark.parametrize(("name", "optimiser"), [("gru", "adam"), ("classic_stacked", "sgd")])
def test_a_network_that_diverges_is_refused(make_models, name, optimiser):
    wild = {"optimiser": optimiser, "learning_rate": 10, "weight_decay": 0, "smoothing": 0, "steps": 60}
    models = make_models({"wild": {"use": name, "layers": [4], "batch": 8} | wild})
    served = serve(models, ["wild"], 600, symbols=["AAA"])
    assert (served.forecasts, "not finite" in served.notes[0]) == ({}, True)


def test_a_replacement_that_says_nothing_is_refused(make_models, workspace, retraining_row):
    silent = RECENT.replace('{"mean":', '{"trouble": trouble, "mean":')
    write_forecaster(workspace, "recent", silent.replace("[:, None]", '[:, None] * np.sqrt(fitted["trouble"] - 5) * 0'))
    first = serve(make_models(), ["recent"], retraining_row - 15)
    second = serve(make_models(), ["recent"], retraining_row, first.in_service, troubled(4))
    assert (second.model_ids, "gives no forecasts" in second.notes[0]) == (first.model_ids, True)


def test_an_edited_forecaster_that_cannot_train_is_not_run_on_the_old_fit(make_models, workspace, retraining_row):
    write_forecaster(workspace, "recent", RECENT)
    first = serve(make_models({}), ["recent"], retraining_row - 3)
    write_forecaster(workspace, "recent", RECENT.replace('{"mean":', '1 / 0 and {"mean":'))
    second = serve(make_models({}), ["recent"], retraining_row - 2, first.in_service)
    assert (list(first.forecasts), list(second.forecasts)) == (["recent"], [])
    assert "until the edited forecaster has trained" in second.notes[-1]


def test_a_symbol_whose_training_fails_keeps_its_last_fit_and_stops_no_other(make_models, workspace, retraining_row):
    write_forecaster(workspace, "recent", RECENT)
    models = make_models({"recent": {"scope": "symbol"}})
    first = serve(models, ["recent"], retraining_row - 3)
    second = serve(models, ["recent"], retraining_row, first.in_service, troubled(2))
    assert second.notes == ["recent for AAA: training failed: RuntimeError: no luck"]
    unchanged = first.forecasts["recent"].expected_return == second.forecasts["recent"].expected_return
    assert unchanged[0, :, 0].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("return Prediction(", "raise SystemExit(", "SystemExit"),
        ("[:, None]", "", "It must be (3, 1)"),
        ("expected_return=", "p_up=2 + ", "outside 0 to 1"),
        ("return Prediction", "return dict", "Return a bot.Prediction"),
        ('{"mean":', '{"model": self, "mean":', "'model', which is not numbers"),
        ('{"mean":', '{0: 1, "mean":', "the key 0"),
        ('{"mean":', '{"file": 1, "mean":', "the key 'file'"),
        ('{"mean":', 'None and {"mean":', "fit returned NoneType"),
        ("class Recent(Forecaster):", "class Recent(Forecaster)", "SyntaxError"),
    ],
)
def test_a_broken_forecaster_is_named_and_stops_no_other(make_models, workspace, old, new, note):
    write_forecaster(workspace, "recent", RECENT.replace(old, new))
    served = serve(make_models(), ["recent", "naive_bayes"], 600)
    assert list(served.forecasts) == ["naive_bayes"]
    assert note in served.notes[0]


def test_a_second_walk_forward_is_read_from_disk_until_a_bar_changes(make_models, workspace):
    def walk(bars):
        totals = []
        made = make_models().walk_forward(["naive_bayes"], bars, SYMBOLS, first_day, 21, lambda _, n: totals.append(n))
        return figures(made["naive_bayes"]), max(totals, default=0)

    first_day = BARS.dates[700].item()
    first, trained = walk(BARS)
    shutil.rmtree(workspace.cache / "models")
    second, retrained = walk(BARS)
    np.testing.assert_array_equal(first, second)
    assert (trained > 1, retrained) == (True, 0)
    assert np.isnan(walk(without(BARS, -1, 0))[0][-1, 0]).all()


def test_naive_bayes_copes_with_a_price_that_only_rose(make_models):
    rising = with_returns(BARS, np.random.default_rng(0).uniform(0.001, 0.002, BARS.close.shape))
    assert (serve(make_models(), ["naive_bayes"], 100, bars=rising).forecasts["naive_bayes"].p_up > 0.9).all()


def test_a_misspelt_setting_of_a_users_forecaster_is_refused(make_models, workspace):
    write_forecaster(workspace, "recent", RECENT)
    with pytest.raises(BadInput, match="Did you mean 'horizon'"):
        make_models({"recent": {"horizn": 1}}).check_history(["recent"], BARS, SYMBOLS)


def test_a_forecaster_that_hangs_is_stopped(make_models, workspace):
    write_forecaster(workspace, "recent", RECENT)
    models = make_models({"recent": {"scope": "symbol"}}, forecast={"training_minutes": 0.01})
    stopped, waiting = serve(models, ["recent"], 600, bars=troubled(1)).notes
    assert "AAA: training failed: it ran past its limit" in stopped
    assert "BBB, CCC: its turn did not come" in waiting
    write_forecaster(workspace, "recent", RECENT.replace("return Prediction", "time.sleep(60); return Prediction"))
    served = serve(make_models(limits={"strategy_seconds": 0.5}), ["recent"], 600)
    assert (served.forecasts, "ran past its limit" in served.notes[0]) == ({}, True)


def test_a_forecasters_file_may_hold_a_base_class_but_not_two_forecasters(make_models, workspace):
    write_forecaster(workspace, "recent", RECENT + "\n\nclass Child(Recent):\n    pass\n")
    assert list(serve(make_models(), ["recent"], 600).forecasts) == ["recent"]
    write_forecaster(workspace, "recent", RECENT + RECENT.replace("class Recent", "class Twin"))
    with pytest.raises(BadInput, match=r"forecasters/recent\.py must define one Forecaster class"):
        make_models().check_history(["recent"], BARS, SYMBOLS)
