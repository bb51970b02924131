"""One trainer for all the networks."""
