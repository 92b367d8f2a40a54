import pytest

from bot.core.workspace import Workspace
from bot.forecast.models.catalog import Catalog
from bot.research.tuning.config_writer import TunedSettings, write_to_config

WINNERS = [
    TunedSettings("gru", None, {"layers": [8], "epochs": 3}),
    TunedSettings("gru", "PTT.BK", {"window": 7}),
    TunedSettings("gru", "BRK.B", {"window": 9}),
    TunedSettings("naive_bayes", None, {"window": 2}),
]
LAYOUTS = {
    "none": "# why\nsymbols = ['A']\n[broker]\ncash = 5",
    "table": "[models.gru]\nsteps = 5\nlayers = [4]  # why\nseed = 1\n\n[broker]\ncash = 5\n",
    "own table": '[models.gru]\nseed = 1\n[models.gru.per_symbol."brk-b"] # why\nwindow = 2\n',
    "only own table": '# why\n[models.gru.per_symbol."PTT.BK"]\nwindow = 2\n[broker]\ncash = 5\n',
    "scattered": "[models.lstm]\nseed = 2\n[broker] # why\ncash = 5\n[models.gru]\nseed = 1\n",
    "inline": "models = {gru = {seed = 1}} # why\n[broker]\ncash = 5\n",
    "inline model": "[models]\ngru = {seed = 1, steps = 5} # why\n",
    "dotted": "models.gru.seed = 1 # why\nsymbols = ['A']\n[broker]\ncash = 5\n",
    "dotted model": "[models]\ngru.seed = 1 # why\nlstm.seed = 2\ngru.steps = 5\n",
    "notepad": "\ufeff# why, café\r\n[models.gru]\r\nseed = 1\r\n",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_settings_are_written_into_any_layout_and_the_rest_is_kept(tmp_path, text):
    workspace = Workspace(tmp_path)
    workspace.config_file.parent.mkdir()
    workspace.config_file.write_bytes(text.encode())
    before = workspace.config()
    write_to_config(workspace, WINNERS)
    after, written = workspace.config(), workspace.config_file.read_bytes().decode()
    catalog = Catalog(after, tmp_path)
    for winner in WINNERS:
        assert catalog.spec(winner.model, winner.symbol).settings.items() >= winner.settings.items()
    assert (after.symbols, after.broker, after.models.get("lstm")) == (
        before.symbols,
        before.broker,
        before.models.get("lstm"),
    )
    assert catalog.spec("gru").settings["seed"] == ("seed = 1" in text)
    assert "# why" in written
    assert written.count("\r\n") == written.count("\n") * ("\r" in text)


def test_a_linked_config_stays_linked_and_private(tmp_path):
    workspace, real = Workspace(tmp_path), tmp_path / "real.toml"
    real.touch(0o600)
    workspace.config_file.parent.mkdir()
    workspace.config_file.symlink_to(real)
    write_to_config(workspace, WINNERS)
    assert "[models.gru]" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600
