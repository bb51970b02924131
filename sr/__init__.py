"""Super-resolution: networks, weights, inference and scores."""
