"""Limits that light modules need too."""

MAX_SCALE = 8  # diffraction leaves no detail beyond it
DATASET_FORMAT = 1  # of its manifest
