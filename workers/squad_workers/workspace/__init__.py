"""Where a session's files are on this worker."""
