"""Timings beside peers. `make bench` runs them."""
