"""The commands. Each imports its work when it runs, so that help and status start fast."""
