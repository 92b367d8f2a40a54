"""Probabilities as log odds, in which pieces of evidence add up, and back."""

import numpy as np

from bot.core.arrays import Floats


def log_odds(probability: Floats) -> Floats:
    """The logit. Probabilities are kept between 1% and 99%, so that it is finite."""
    logit: Floats = np.log(probability.clip(0.01, 0.99) / (1 - probability).clip(0.01, 0.99))
    return logit


def sigmoid(values: Floats) -> Floats:
    """The logistic function 1 / (1 + exp(-x)), written with tanh, which cannot overflow."""
    probability: Floats = 0.5 + 0.5 * np.tanh(0.5 * values)
    return probability
