"""Runs the fits of many searches side by side on the executor, and never the same fit twice."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache

from bot.core.arrays import Floats
from bot.core.progress import Progress
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.market.bars import Bars
from bot.research.tuning.fit_job import FitJob, fit_and_measure
from bot.research.tuning.loss_cache import LossCache

# Returns a search's next jobs, or None when it has no more. It is called again once all of those have an outcome.
NextJobs = Callable[[], Sequence[FitJob] | None]


@dataclass
class _WaitingSearch:
    next_jobs: NextJobs
    unfinished: set[str] = field(default_factory=set)  # the keys of the jobs that it waits for


class FitRunner:
    """Finds each job's outcome: in the cache, or else by training.

    Losses are cached as they arrive. A failure is not, so the next command tries that fit again.
    """

    def __init__(
        self, loss_cache: LossCache, bars: Bars, executor: Executor, seconds_per_fit: float, advance: Progress
    ) -> None:
        self.loss_cache = loss_cache
        self.outcomes: dict[str, Floats | Failure] = {}  # by job key
        self.trained = 0  # the number of training runs that this command made
        self.reused: set[str] = set()  # the training keys of those that were read from the cache
        self._select_bars = cache(bars.select)  # many jobs have the same symbols, and can share one copy of their bars
        self._executor = executor
        self._seconds_per_fit = seconds_per_fit
        self._advance = advance
        self._waiting: dict[str, list[_WaitingSearch]] = {}  # for the key of each job in flight, who needs it

    def run(self, jobs: Iterable[FitJob]) -> None:
        """Return when each of `jobs` has an outcome."""
        batches = iter([list(jobs)])
        self.run_searches([lambda: next(batches, None)])

    def run_searches(
        self, searches: Sequence[NextJobs], expected_fits: int = 0, stop: threading.Event | None = None
    ) -> None:
        """Return when no search has more jobs. Each search moves on as soon as its own jobs are done.

        `expected_fits` only sizes the progress bar. Setting `stop` kills the fits in flight and raises Stopping.
        """
        expected_total = self.trained + expected_fits
        self._waiting = {}
        with TaskGroup[list[FitJob]](self._executor, self._seconds_per_fit, stop) as tasks:

            def show_progress() -> None:
                self._advance(self.trained, max(self.trained + len(tasks), expected_total))

            for next_jobs in searches:
                self._start_next_jobs(_WaitingSearch(next_jobs), tasks)
            show_progress()
            for jobs, outcome in tasks:
                self._record(jobs, outcome)
                for job in jobs:
                    for search in self._waiting.pop(job.key):
                        search.unfinished.remove(job.key)
                        if not search.unfinished:
                            self._start_next_jobs(search, tasks)
                show_progress()

    def _start_next_jobs(self, search: _WaitingSearch, tasks: TaskGroup[list[FitJob]]) -> None:
        """Ask the search for jobs until it wants some that have no outcome yet, and leave it waiting for those."""
        while (jobs := search.next_jobs()) is not None:
            needed = {job.key: job for job in jobs if not self._find_outcome(job)}
            if needed:
                self._submit([job for job in needed.values() if job.key not in self._waiting], tasks)
                search.unfinished = set(needed)
                for key in needed:
                    self._waiting.setdefault(key, []).append(search)
                return

    def _find_outcome(self, job: FitJob) -> bool:
        """Whether the job has an outcome, after looking for one in the cache."""
        if job.key not in self.outcomes and (losses := self.loss_cache.load(job)) is not None:
            self.outcomes[job.key] = losses
            self.reused.add(job.training_key)
        return job.key in self.outcomes

    def _submit(self, jobs: Sequence[FitJob], tasks: TaskGroup[list[FitJob]]) -> None:
        """Add a task for each training run. The longest go first, so that no worker is left with one at the end."""
        training_runs: dict[str, list[FitJob]] = {}
        for job in sorted(jobs, key=lambda job: -job.length):
            training_runs.setdefault(job.training_key, []).append(job)
        for longest_first in training_runs.values():
            shortest_first = longest_first[::-1]
            job, lengths = shortest_first[0], [job.length for job in shortest_first]
            symbols = tuple(dict.fromkeys(job.symbols + job.spec.extra_symbols))
            # The worker gets no later bar, so a validation fit cannot see the test years whatever its model does.
            bars = self._select_bars(symbols).until(job.period.last_day)
            tasks.add(shortest_first, fit_and_measure, job.spec, bars, job.symbols, job.period, lengths)

    def _record(self, jobs: Sequence[FitJob], outcome: list[Floats] | Failure) -> None:
        """Keep what one training run gave: the losses for each of its jobs, or one failure for all of them."""
        self.trained += 1
        for index, job in enumerate(jobs):
            if isinstance(outcome, Failure):
                self.outcomes[job.key] = outcome
            else:
                self.outcomes[job.key] = outcome[index]
                self.loss_cache.save(job, outcome[index])
