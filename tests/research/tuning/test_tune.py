import signal
import subprocess
import tomllib
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from bot.core.errors import BadInput, BotError
from bot.core.workers.executor import Executor
from bot.forecast.models.catalog import Catalog
from bot.research.dataset import Selection
from bot.research.tuning.tune import tune
from tests.fakes.dask_cluster import wait_until
from tests.research.planted_signal import echo_workspace, echoing_bars, rescaled
from tests.support import command, make_workspace, paperbot, table, write_prices

CUT = date(2023, 6, 30)
SHARES = {"share": [-0.6, 0.0, 0.6]}
TINY = {"layers": [3], "window": 5, "epochs": 1, "batch": 64}


@pytest.fixture
def run(warm_executor):
    def run(workspace, name="echo", executor=warm_executor, **options):
        return tune(workspace, [name], Selection(train_until=CUT), options, executor, lambda *_: None)

    return run


def winners(tuned):
    return {winner.symbol: winner.settings for winner in tuned.winners()}


@pytest.mark.parametrize("search", ["tpe", "greedy"])
def test_changing_the_test_years_changes_neither_the_choice_nor_any_trial(tmp_path, run, search):
    bars = echoing_bars({"AAA": 0.6, "BBB": 0.6})
    later, cut = echoing_bars({"AAA": -0.6, "BBB": -0.6}, seed=1), bars.row(CUT)
    factors = later.close / later.close[cut] * bars.close[cut] / bars.close
    factors[: cut + 1] = 1
    space = SHARES | {"idle": [0, 1]}
    first, second = (
        run(echo_workspace(tmp_path / name, each, tune={"space": space}), search=search)
        for name, each in (("same", bars), ("reversed", rescaled(bars, factors)))
    )
    assert first.winners() == second.winners()
    assert first.trials() == second.trials()
    assert winners(first)[None]["share"] == 0.6
    assert first.results()[1]["vs_no_change"] < 0.8 < 1.5 < second.results()[1]["vs_no_change"]
    assert [row["setting"] for row in first.effects()] == ["share", "idle"]


def test_the_test_figures_are_those_of_the_winner_worked_out_apart(tmp_path, run):
    bars = echoing_bars({"AAA": 0.6})
    test = run(echo_workspace(tmp_path, bars, {"share": -0.2}, tune={"space": SHARES})).results()[1]
    returns = 100 * np.diff(np.log(bars.adj_close[bars.row(CUT) :, 0]))
    expected = [np.mean((returns[1:] - share * returns[:-1]) ** 2) for share in (0.6, -0.2, 0)]
    assert [test["tuned"], test["untuned"], test["no_change"]] == pytest.approx(expected, rel=1e-4)


def test_each_symbol_gets_its_own_settings_and_a_bad_symbol_is_listed(tmp_path, run):
    bars = echoing_bars({"AAA": 0.6, "BBB": -0.6, "BAD": 0, "NEW": 0})
    bars.close[:-140, 3] = np.nan
    workspace = echo_workspace(tmp_path, bars, {"fails_on": "BAD"}, tune={"space": SHARES})
    tuned, shared = run(workspace, per_symbol=True), run(workspace)
    assert winners(tuned) == {"AAA": {"share": 0.6}, "BBB": {"share": -0.6}}
    assert {symbol for search in shared.searches for symbol in search.symbols} == {"AAA", "BBB"}
    for notes in ("\n".join(tuned.notes), "\n".join(shared.notes)):
        assert "too little history: NEW" in notes
        assert "for BAD: training failed: RuntimeError: no good" in notes


def test_trials_that_raise_crash_or_give_nothing_are_listed_and_the_rest_go_on(tmp_path, run):
    bars = echoing_bars({"AAA": 0.6})
    tuned = run(echo_workspace(tmp_path, bars, tune={"space": {"share": [0.6, 7, 8, 9]}}))
    assert winners(tuned) == {None: {"share": 0.6}}
    assert [row["state"] for row in tuned.trials()] == ["finished", "failed", "failed", "failed"]
    assert all(any(why in note for note in tuned.notes) for why in ("no good", "not finite", "crashed"))
    with pytest.raises(BotError, match=r"Every trial failed.*no good"):
        run(echo_workspace(tmp_path, bars, tune={"space": {"share": [7]}}))


def test_the_current_settings_stay_if_no_trial_beats_them(tmp_path, run):
    tuned = run(echo_workspace(tmp_path, echoing_bars({"AAA": 0.6}), {"share": 0.5}, tune={"space": {"share": [0, 2]}}))
    assert tuned.winners() == []
    assert "no trial beat" in tuned.results()[1]["verdict"]


def test_stored_results_outlast_a_dividend_but_not_a_corrected_bar_or_a_damaged_file(tmp_path, run):
    bars = echoing_bars({"AAA": 0.6})
    workspace = echo_workspace(tmp_path, bars, tune={"space": SHARES})
    first = run(workspace)
    write_prices(tmp_path / "prices", replace(bars, adj_close=(0.987 * bars.adj_close).round(4)))
    assert run(workspace).trained == 0
    next(path for path in (workspace.cache / "tuning").glob("*-0.npy")).write_bytes(b"\x93NUMPY")
    again = run(workspace)
    assert again.trained == 1
    assert again.winners() == first.winners()
    write_prices(tmp_path / "prices", rescaled(bars, np.where(np.arange(len(bars.dates)) == 9, 1.02, 1)[:, None]))
    assert run(workspace).trained == first.trained


def test_a_budget_in_minutes_ends_the_search_with_the_best_so_far(tmp_path, run):
    (gate := tmp_path / "gate").touch()
    space = {"share": [0.6, 0.8]}
    workspace = echo_workspace(
        tmp_path, echoing_bars({"AAA": 0.6}), {"gate": str(gate)}, tune={"space": {"share": [0.6]}}
    )
    run(workspace, search="greedy")  # stores the trial that is to finish, however slow the machine
    workspace = echo_workspace(tmp_path, None, {"gate": str(gate)}, tune={"space": space})
    with Executor(workers=1) as executor:
        tuned = run(workspace, executor=executor, search="greedy", minutes=0.002)
    assert winners(tuned) == {None: {"share": 0.6}}
    assert "time ran out" in tuned.notes[0]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_search_resumes_and_ends_as_an_undisturbed_one(tmp_path, run, sent):
    (gate := tmp_path / "gate").touch()
    config = {"tune": {"search": "greedy", "space": {"share": [0.2, 0.6, 0.8]}}}
    workspace, undisturbed = (
        echo_workspace(tmp_path / name, echoing_bars({"AAA": 0.6}), {"gate": str(gate)}, **config) for name in "ab"
    )
    arguments = command(workspace, "tune", "--model", "echo", "--train-until", CUT)
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **restore) as process:
        wait_until(lambda: gate.read_text() and len(list(workspace.cache.glob("tuning/*-0.npy"))) == 9)
        process.send_signal(sent)
        said = process.communicate(timeout=30)[1]
    gate.unlink()
    assert "Traceback" not in said
    assert ("Finished trials are kept" in said) == (sent == signal.SIGINT)
    resumed, whole = run(workspace), run(undisturbed)
    assert resumed.trained == whole.trained - 9
    assert (resumed.trials(), resumed.results()) == (whole.trials(), whole.results())


def test_epoch_counts_share_one_training_run_and_score_as_runs_of_their_own(tmp_path, run):
    def search(name, epochs):
        config = {"models": {"classic_multiday_5": TINY}, "tune": {"folds": 1, "space": {"epochs": epochs}}}
        return run(make_workspace(tmp_path / name, echoing_bars({"AAA": 0.6}), **config), "classic_multiday_5")

    along, alone = search("along", [2, 5, 9, 30]), search("alone", [9])
    assert along.trained == 3  # the untuned settings, the search, and the test
    assert alone.trials()[0] in along.trials()
    assert len({row["vs_untuned"] for row in along.trials()}) == 4


def test_an_ensemble_is_tuned_member_by_member_each_by_its_own_measure(tmp_path, run):
    models = {"ensemble": {"members": ["lstm", "naive_bayes"]}, "lstm": {"layers": [3], "steps": 2, "batch": 4}}
    spaces = {"folds": 1, "space": {"steps": [5, 10], "naive_bayes": {"window": [1, 2]}}}
    workspace = make_workspace(tmp_path, echoing_bars({"AAA": 0.6, "BBB": 0.6}), models=models, tune=spaces)
    results = run(workspace, "ensemble", horizon=5).results()
    assert [(row["model"], row["measure"]) for row in results[::2]] == [
        ("lstm", "quantile_loss"),
        ("naive_bayes", "brier"),
    ]
    assert all(0.7 < row["vs_no_change"] < 1.3 and row["horizon"] == 5 for row in results)


def test_the_command_shows_the_winner_as_toml_and_applies_it_only_when_asked(tmp_path):
    workspace = echo_workspace(tmp_path, echoing_bars({"AAA": 0.6, "BBB": -0.6}), tune={"space": SHARES})
    before = "# mine\n" + workspace.config_file.read_text()
    workspace.config_file.write_text(before)
    arguments = ("tune", "--model", "echo", "--per-symbol", "--search", "greedy")
    shown = paperbot(workspace, *arguments).stdout
    assert workspace.config_file.read_text() == before
    assert tomllib.loads(shown[shown.index("[models") :])["models"]["echo"]["per_symbol"]["BBB"] == {"share": -0.6}
    assert len(table(workspace, *arguments, "--apply")) == 4
    catalog = Catalog(workspace.config(), tmp_path / "forecasters")
    assert [catalog.spec("echo", symbol).settings["share"] for symbol in ("AAA", "BBB")] == [0.6, -0.6]
    assert workspace.config_file.read_text().startswith("# mine\n")
    assert "--per-symbol" in paperbot(workspace, "tune", "--model", "echo", status=2).stderr


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("gru", {"trails": 3}, "Did you mean 'trials'"),
        ("gru", {"trials": 0}, "trials"),
        ("gru", {"space": {"windw": [5]}}, "Did you mean 'window'"),
        ("gru", {"space": {"window": 5}}, r"must be a list.*\[5\]"),
        ("gru", {"space": {"window": []}}, "must be a list"),
        ("gru", {"space": {"window": {"from": 5}}}, "go in a list"),
        ("gru", {"space": {"window": ["wide"]}}, r"\[tune.space\]: window"),
        ("gru", {"space": {"dropout": [0.2, 1.0]}}, r"\[tune.space\]: dropout.*For none, write 0"),
        ("gru", {"space": {"layers": [50, 50]}}, "depths from 1 to 8"),
        ("gru", {"space": {"inputs": ["close", "macd"]}}, "a list for each choice"),
        ("gru", {"space": {"horizon": [1, 5]}}, "cannot be tuned"),
        ("gru", {"space": {"window": [400]}}, "Too little history"),
        ("gru", {"folds": 20}, "Too little history"),
        ("gruu", {}, "Did you mean 'gru'"),
        ("garch", {}, "no settings to tune"),
        ("classic_multiday_1", {"horizon": 5}, "up to horizon 1"),
    ],
)
def test_bad_input_is_explained_before_any_training(tmp_path, run, name, settings, message):
    workspace = make_workspace(tmp_path, echoing_bars({"AAA": 0}), tune=settings)
    with pytest.raises(BadInput, match=message):
        run(workspace, name, executor=None)
