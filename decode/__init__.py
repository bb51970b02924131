"""Applies a calibration, and owns the light-field types and file formats."""
