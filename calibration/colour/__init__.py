"""From the chart: each arm's colour, and which is mirrored."""
