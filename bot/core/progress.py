"""`Progress`: how long work tells its caller how far it has got."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # called as advance(done, total), for a progress bar
