"""From frames to views and HR images, each in one resampling."""
