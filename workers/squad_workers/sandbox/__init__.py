"""Confines a session's commands, with bubblewrap or Landlock."""
