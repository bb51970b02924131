"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """A cluster's job is often allowed few of its machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
