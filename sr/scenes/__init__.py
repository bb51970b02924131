"""Made-up scenes and their ideal views."""
