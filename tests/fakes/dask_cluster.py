"""A real Dask scheduler and workers, as separate processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


@contextmanager
def dask_cluster(folder, workers, env=None):
    """Yields the address and the processes, the scheduler last. Each runs in an empty folder of its own."""
    processes = []

    def start(*arguments):
        home = folder / f"dask-{len(processes)}"
        home.mkdir()
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *loopback]
        processes.insert(0, subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL, env=env))

    card = folder / "scheduler.json"
    try:
        start("scheduler", "--port", "0", "--scheduler-file", str(card))
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        if workers:
            from distributed import Client

            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
