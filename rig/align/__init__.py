"""Set the optics up by hand, with gauges."""
