"""Prints the path of the newest supported Python that this machine has or can get.

Each version is looked for on the PATH, in pyenv, and then on conda-forge if micromamba is installed.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.supported import ROOT, python_versions


def output_of(*command: str | Path) -> str:
    """What the command prints, or nothing if it is missing or fails."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def candidates(version: str) -> Iterator[Path]:
    """Where that version may be. The download comes last, so it happens only if no earlier candidate works."""
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    if pyenv_root := output_of("pyenv", "root"):
        yield from Path(pyenv_root).glob(f"versions/{version}.*/bin/python")
    downloaded = ROOT / f".venv-python{version}"
    if not downloaded.exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        output_of("micromamba", "create", "--yes", "--prefix", downloaded, *channel, f"python={version}")
    yield downloaded / "bin" / "python"


def is_usable(python: Path) -> bool:
    """Whether it runs, can make a virtual environment, and has the GIL: TensorFlow has no free-threaded wheels."""
    probe = "import ensurepip, sys, venv; print('t' not in sys.abiflags)"
    return output_of(python, "-c", probe) == "True"


def newest_python() -> Path:
    """The Python that runs this script, if no other is found."""
    found = (python for version in reversed(python_versions()) for python in candidates(version))
    return next(filter(is_usable, found), Path(sys.executable))


if __name__ == "__main__":
    chosen = newest_python()
    print(f"The newest supported Python to be had is {output_of(chosen, '--version')}, at {chosen}", file=sys.stderr)
    print(chosen)
