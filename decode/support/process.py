"""Settings for a whole process that works on large pictures. The `rig` command makes them; a library must not."""

import ctypes
import os
import platform

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
MOST_KEPT_BYTES = 2**30


def tune_process() -> None:
    """Call it before NumPy is loaded."""
    # The products are small, and lfrig has threads of its own. Where a core is busy, OpenBLAS's threads wait for each
    # other, and a calibration takes twice as long.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    # By default glibc hands each large array back to the system, which must then clear fresh pages for the next.
    # That can take a third of a command's time.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_TRIM_THRESHOLD, MOST_KEPT_BYTES)
