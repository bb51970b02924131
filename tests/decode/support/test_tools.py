import os
import subprocess
import sys
import time

import pytest

from lfrig.decode.support.files import atomic
from lfrig.decode.support.threads import mapped, shared_cache

HELPER = """
from lfrig.decode.support.kernels import inlined
@inlined
def scaled(x):
    return x {sign} 2
"""
KERNEL = """
from helper import scaled
from lfrig.decode.support.kernels import kernel
@kernel
def run(x):
    return scaled(x)
"""


def answer(folder, **environment):
    command = [sys.executable, "-B", "-c", "from user import run; print(run(10))"]
    return int(subprocess.check_output(command, cwd=folder, env=os.environ | environment))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "helper.py").write_text(HELPER.format(sign="*"))
    (tmp_path / "user.py").write_text(KERNEL)
    return tmp_path


def test_an_edit_to_a_helper_in_another_file_reaches_a_cached_kernel(folder):
    assert answer(folder) == 20 and list(folder.glob("__pycache__/*.nbi"))
    (folder / "helper.py").write_text(HELPER.format(sign="+"))
    assert answer(folder) == 12


def test_kernels_run_where_no_cache_can_be_written(folder):
    blocked = folder / "__pycache__"
    blocked.write_text("a file, so that not even root can make this folder")
    assert answer(folder, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == 20


def test_two_writers_of_one_file_do_not_collide(tmp_path):
    with atomic(tmp_path / "a") as first:
        first.write_text("first")
        with atomic(tmp_path / "a") as second:
            second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_pillows_size_guard_is_left_alone():
    code = "import lfrig.decode.sensor.images; from PIL import Image; assert Image.MAX_IMAGE_PIXELS"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_threads_that_want_the_same_slow_result_make_it_once():
    made = []

    @shared_cache(2)
    def slow(name):
        time.sleep(0.05)
        made.append(name)
        return name.upper()

    assert list(mapped(slow, "aaab", threads=4)) == list("AAAB")
    assert sorted(made) == ["a", "b"]
