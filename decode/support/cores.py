"""How many cores this process may use."""

import multiprocessing
import os


def usable_cores() -> int:
    """A cluster's job is often allowed few of its machine's. A data loader's worker leaves the rest to its fellows."""
    if multiprocessing.current_process().daemon:
        return 1
    return os.process_cpu_count() or 1
