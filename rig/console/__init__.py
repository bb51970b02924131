"""`rig console`: the operator's page, served by FastAPI."""
