"""What an operator does: capture, calibrate, build a dataset, preview."""
