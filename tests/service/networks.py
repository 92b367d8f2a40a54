"""A workspace that runs the default models in their smallest size, and sells and buys every day on their word."""

from tests.rig import Rig

RESTLESS = """
import numpy as np
from bot import Strategy

class Restless(Strategy):
    def decide(self, day):
        tilt = np.tanh(100 * day.forecast("ensemble").expected_return) / 20
        lean = np.array([0.7, 0.2]) if day.weights[0] < 0.45 else np.array([0.2, 0.7])
        return lean + tilt
"""


def rig_with_networks(root, cache, alpaca, bars, **forecast):
    tiny = {"layers": [4], "steps": 5}
    config = {"strategy": "restless", "strategies": {}, "shadows": ["buy_and_hold"], "forecast": forecast}
    rig = Rig.build(root, None, cache, alpaca=alpaca, bars=bars, models={"lstm": tiny, "gru": tiny}, **config)
    (rig.workspace.strategies / "restless.py").write_text(RESTLESS)
    return rig
