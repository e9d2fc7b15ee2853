"""What producers and agents both do to a session."""
