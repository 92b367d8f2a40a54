"""Worker processes for training and for users' code, on this machine or on a Dask cluster.

Callers use only `executor`: they give an `Executor` a function and its arguments, and get back a result or a `Failure`.
It pickles each task and hands it, from a thread of its own, to one of two runners:

- `pool` keeps worker processes on this machine, and kills the one whose task is cancelled or runs out of time.
- `cluster` sends the task to a Dask worker, which runs it in such a pool of its own.

`worker` is the program that runs inside each process.

The workers are plain subprocesses, because pools built on `multiprocessing` fall short. Pebble runs the user's main
script again in each worker, and leaves a killed task's child processes running. loky cannot stop a single task, and
fails every task when one worker dies. With either, a busy worker outlives a parent that is killed.
"""
