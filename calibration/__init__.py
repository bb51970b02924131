"""Measures the rig from its calibration shots and returns data."""
