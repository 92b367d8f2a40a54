"""Thin commands. Each imports its work when called, so that start-up stays quick."""
