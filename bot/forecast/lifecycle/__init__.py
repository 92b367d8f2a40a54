"""Fitting models, caching the fits, and retraining those in service."""
