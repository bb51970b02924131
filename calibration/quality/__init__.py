"""Judge frames with no calibration."""
