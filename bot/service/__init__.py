"""The two daily steps and what keeps them running."""
