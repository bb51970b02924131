"""Super-resolution: networks, weights, inference and scores."""

import os

# Huge pages for torch's large CPU tensors: otherwise a fifth of a network's time goes on page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
