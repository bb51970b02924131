"""Measure, from any shot, how far the rig has drifted since its calibration."""
