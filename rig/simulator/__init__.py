"""A simulated rig: optics and two sensors in front of a made-up scene."""
