"""One worker process: its loops, its heartbeat and its sweeper."""
