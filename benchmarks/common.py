"""What the benchmarks share. They use the tests' simulated shots and truth."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lfrig.decode.support.process import tune_process

tune_process()  # as the `rig` command does, and for the baselines too
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/helpers"))
os.environ["XDG_CONFIG_HOME"] = tempfile.mkdtemp()  # libgphoto2 saves its settings there


def timed(work, repeats=1):
    """The best wall and CPU seconds, and the result."""
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return *min(runs), result


def process(*command):
    """Wall seconds, CPU seconds and peak GiB of a whole process, which must succeed."""
    # A child inherits its parent's peak, so a small interpreter stands between.
    between = (
        "import os, subprocess, sys\n"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)\n"
        "_, status, usage = os.wait4(child.pid, 0)\n"
        "print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)\n"
        "sys.exit(status != 0)"
    )
    began = time.perf_counter()
    result = subprocess.run([sys.executable, "-S", "-c", between, *map(str, command)], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return time.perf_counter() - began, *map(float, result.stdout.split())


def rig(*arguments):
    return process(sys.executable, "-m", "lfrig.cli", *arguments)


def show(name, measured):
    print("{:58}{:8.2f} s {:8.2f} CPU s {:6.2f} GiB".format(name, *measured), flush=True)
