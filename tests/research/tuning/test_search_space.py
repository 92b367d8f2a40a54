from bot.forecast.models.catalog import Catalog
from bot.research.tuning.search_settings import TuneSettings
from bot.research.tuning.space_config import space_for
from tests.support import make_workspace


def test_units_and_depth_become_a_list_of_layers(tmp_path):
    catalog = Catalog(make_workspace(tmp_path).config(), tmp_path)
    current = catalog.spec("classic_stacked").settings

    def highest(**space):
        space = space_for("classic_stacked", catalog, TuneSettings(space=space))
        return space.overrides(tuple(size - 1 for size in space.sizes), current)

    assert highest(units=[20, 10]) == {"layers": [20, 20, 20]}
    assert highest(layers=[1, 2]) == {"layers": [50, 50]}
    assert highest(units=[8], layers=[1]) == {"layers": [8]}
    assert highest(layers=[[8], [8, 4]]) == {"layers": [8, 4]}
    assert highest().keys() == {"layers", "cell", "dropout", "window", "batch", "epochs", "inputs"}
