import math
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from bot.core.clock import Stopping
from bot.core.errors import BadInput, BotError
from bot.core.workers.executor import Executor, Failure, TaskGroup
from bot.core.workers.pool import kill_descendants
from tests.fakes.dask_cluster import dask_cluster, wait_until

HOLDS_THE_INTERPRETER = "__import__('re').match('(a+)+b', 'a' * 99)"


def outcomes(executor, *expressions, **options):
    found = dict(executor.map(eval, [(each,) for each in expressions], **options))
    return [found[index] for index in range(len(expressions))]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hang(pid_file):
    return f"print(__import__('os').getpid(), file=open({str(pid_file)!r}, 'w'), flush=True) or {HOLDS_THE_INTERPRETER}"


def pid_in(file):
    return int(wait_until(lambda: file.exists() and file.read_text()))


def start_sleeper(pid_file):
    sleeper = "__import__('subprocess').Popen([__import__('sys').executable, '-c', 'import time; time.sleep(60)'])"
    return f"print({sleeper}.pid, file=open({str(pid_file)!r}, 'w'), flush=True)"


def run_script(folder, body, **variables):
    """As a user's script, with no `if __name__ == "__main__"`."""
    script = folder / "script.py"
    script.write_text(f"from bot.core.workers.executor import Executor\n{body}\n")
    return subprocess.run([sys.executable, script], capture_output=True, text=True, env=os.environ | variables)


def test_workers_are_started_only_when_needed_and_are_reused():
    before = psutil.Process().children()
    with Executor(workers=2) as executor:
        assert psutil.Process().children() == before
        pids = {pid for _ in range(3) for _, pid in executor.map(os.getpid, [()] * 6)}
    assert len(pids) <= 2
    assert os.getpid() not in pids
    assert all(map(is_gone, pids))


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("bytearray(2**60)", "MemoryError"),
        ("__import__('sys').exit(3)", "SystemExit: 3"),
        ("lambda: 0", "pickle"),
        ("__import__('os')._exit(3)", "crashed (exit status 3)"),
        ("__import__('os').kill(__import__('os').getpid(), 9)", "lack of memory"),
        (HOLDS_THE_INTERPRETER, "past its limit of 2 s"),
    ],
)
def test_a_bad_task_becomes_a_failure_and_spares_the_others(task, reason):
    with Executor(workers=2) as executor:
        first, failure, *rest = outcomes(executor, "1", task, "2", "3", seconds=2)
        assert outcomes(executor, "4", "5") == [4, 5]
    assert [first, *rest] == [1, 2, 3]
    assert reason in failure.reason


def test_waiting_in_the_queue_does_not_count_towards_the_time_limit():
    with Executor(workers=1) as executor:
        assert [result for _, result in executor.map(time.sleep, [(0.2,)] * 7, seconds=1.2)] == [None] * 7


def test_workers_get_one_thread_and_no_secrets(monkeypatch):
    monkeypatch.setenv("APCA_API_SECRET_KEY", "hunter2hunter2")
    with Executor() as executor:
        ((_, pid),) = executor.map(os.getpid, [()])
        environment = psutil.Process(pid).environ()
        (pools,) = outcomes(executor, "__import__('numpy') and __import__('threadpoolctl').threadpool_info()")
    assert "hunter2hunter2" not in environment.values()
    assert {pool["num_threads"] for pool in pools} == {1}


def test_a_tasks_prints_stay_off_standard_output_and_native_chatter_is_dropped(capfd):
    with Executor() as executor:
        assert outcomes(executor, "print('mine') or __import__('os').write(2, b'chatter')") == [7]
    assert capfd.readouterr() == ("", "mine\n")


def test_a_print_that_the_encoding_cannot_hold_does_not_fail_its_task(tmp_path):
    ran = run_script(tmp_path, "print(list(Executor().map(print, [(chr(0x2192),)])))", PYTHONIOENCODING="cp1252")
    assert (ran.stdout, ran.stderr) == ("[(0, None)]\n", "\\u2192\n")


def test_a_script_without_a_main_guard_runs_once_even_with_a_path_object_on_its_import_path(tmp_path):
    body = "import pathlib, sys; sys.path.append(pathlib.Path()); print('ran', list(Executor().map(abs, [(-1,)])))"
    ran = run_script(tmp_path, body)
    assert (ran.stdout, ran.stderr) == ("ran [(0, 1)]\n", "")


def test_killing_a_task_kills_what_it_started(tmp_path):
    with Executor(workers=1) as executor:
        outcomes(executor, start_sleeper(tmp_path / "pid"))
        outcomes(executor, HOLDS_THE_INTERPRETER, seconds=0.1)
        assert wait_until(lambda: is_gone(pid_in(tmp_path / "pid")), 10)


def test_descendants_can_be_killed_without_a_process_group(tmp_path):
    with Executor(workers=1) as executor:
        worker, _ = outcomes(executor, "__import__('os').getpid()", start_sleeper(tmp_path / "pid"))
        kill_descendants(worker)
        assert wait_until(lambda: is_gone(pid_in(tmp_path / "pid")), 10)
        assert not is_gone(worker)


def test_an_idle_worker_exits_and_is_replaced():
    with Executor(workers=1, idle_seconds=0.05) as executor:
        ((_, pid),) = executor.map(os.getpid, [()])
        wait_until(lambda: is_gone(pid))
        assert outcomes(executor, "__import__('time').sleep(0.2) or 1") == [1]


@pytest.mark.parametrize("how", ["stop", "close"])
def test_another_thread_can_end_the_work(tmp_path, how):
    stop = threading.Event()
    with ThreadPoolExecutor() as threads, Executor(workers=1) as executor:
        running = threads.submit(outcomes, executor, hang(tmp_path / "a"), hang(tmp_path / "b"), stop=stop)
        pid = pid_in(tmp_path / "a")
        stop.set() if how == "stop" else executor.close()
        assert isinstance(running.exception(timeout=30), Stopping)
        assert is_gone(pid)
    assert not (tmp_path / "b").exists()


def test_workers_outlive_the_thread_that_first_asked_for_them():
    with Executor(workers=1) as executor:
        with ThreadPoolExecutor() as threads:
            first = threads.submit(lambda: list(executor.map(os.getpid, [()]))).result()
        assert list(executor.map(os.getpid, [()])) == first


def test_tasks_can_be_added_while_outcomes_are_read():
    with Executor() as executor, TaskGroup(executor) as batch:
        batch.add("root", math.sqrt, 256)
        seen = []
        for _, root in batch:
            seen.append(root)
            if root > 2:
                batch.add("root", math.sqrt, root)
    assert seen == [16, 4, 2]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_its_parent(tmp_path, sent):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from bot.core.workers.executor import Executor\n"
        f"list(Executor().map(eval, [({hang(tmp_path / 'pid')!r},)]))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        pid = pid_in(tmp_path / "pid")
        parent.send_signal(sent)
        parent.wait(30)
    assert wait_until(lambda: is_gone(pid), 10)


def test_a_cluster_contains_failures_hides_secrets_and_can_be_stopped(tmp_path):
    stop = threading.Event()
    environment = os.environ | {"APCA_API_SECRET_KEY": "hunter2hunter2"}
    with dask_cluster(tmp_path, 1, environment) as (address, processes), Executor(address) as executor:
        tasks = ("__import__('os').getenv('APCA_API_SECRET_KEY')", "__import__('os')._exit(3)", "2")
        assert outcomes(executor, *tasks) == [None, Failure("its process crashed (exit status 3)"), 2]
        with ThreadPoolExecutor() as threads:
            running = threads.submit(outcomes, executor, hang(tmp_path / "a"), stop=stop)
            pid = pid_in(tmp_path / "a")
            stop.set()
            assert isinstance(running.exception(timeout=30), Stopping)
            wait_until(lambda: is_gone(pid))

            running = threads.submit(outcomes, executor, hang(tmp_path / "b"))
            pid_in(tmp_path / "b")
            processes[-1].kill()
            assert "finished work is kept" in str(running.exception(timeout=60))


def test_an_unusable_cluster_is_explained(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(BotError, match="No Dask scheduler answers"):
            outcomes(Executor(f"127.0.0.1:{unused.getsockname()[1]}", cluster_timeout_seconds=0.5), "1")
    with pytest.raises(BadInput, match="not a scheduler's address"):
        outcomes(Executor("tcp://127.0.0.1:port"), "1")
    with dask_cluster(tmp_path, 0) as (address, _), pytest.raises(BotError, match="has no workers"):
        outcomes(Executor(address, cluster_timeout_seconds=2), "1")


def test_a_cluster_without_dask_installed_names_the_extra(tmp_path):
    (tmp_path / "dask.py").write_text("raise ImportError")
    ran = run_script(tmp_path, "list(Executor('127.0.0.1:8786').map(abs, [(1,)]))")
    assert "BadInput: --cluster needs Dask. Install it with: pip install 'paperbot[cluster]'" in ran.stderr
