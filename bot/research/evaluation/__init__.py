"""Fitting models once and scoring them on later days."""
