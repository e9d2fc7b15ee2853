"""A seeded workload under worker kills, freezes and Redis restarts, audited from outside. See `make chaos`."""
