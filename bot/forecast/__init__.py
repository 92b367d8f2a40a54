"""Forecasters, their features, the model cache and scores."""
