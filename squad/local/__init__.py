"""Local mode: a real Redis, and a real worker for each environment, started on first use."""
