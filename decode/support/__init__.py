"""Arrays, safe writes, compiled loops, progress and stored records."""
