"""The inputs of a model, computed from bars."""
