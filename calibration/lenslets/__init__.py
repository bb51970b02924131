"""From white and dark frames: the lattice, the micro-images and the flat fields."""
