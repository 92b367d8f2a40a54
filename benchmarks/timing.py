"""Timing whole commands."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def paperbot(workspace, *arguments):
    return [sys.executable, "-m", "bot", "-C", workspace.root, *arguments]


def run(command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    return result.stdout


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def side_by_side(*commands, repeats=7):
    """Each command's median seconds, taking turns, after one run that warms the caches."""
    turns = [[seconds(lambda command=command: run(command)) for command in commands] for _ in range(repeats + 1)]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def seconds_and_megabytes(command):
    """The memory is the peak, over the process and its workers together."""
    with tempfile.TemporaryFile() as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.02)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command}: {output.read().decode()[-2000:]}")
        return time.perf_counter() - started, peak / 1e6
