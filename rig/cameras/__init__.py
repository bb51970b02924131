"""The camera interface and the bodies behind it."""
