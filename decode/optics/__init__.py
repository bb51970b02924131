"""What a calibration knows: the lattice, both cameras and the camera model."""
