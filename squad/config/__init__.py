"""What the environment says: settings, keys and what this machine can do."""
