"""Limits that light modules need too."""

MAX_SCALE = 8  # diffraction leaves no detail beyond it
