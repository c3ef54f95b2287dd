"""Reading snapshots and other tools' dumps, and judging how complete they are. Start at `read`."""
