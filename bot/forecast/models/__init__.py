"""The kinds of model, and the catalog that finds one by name."""
