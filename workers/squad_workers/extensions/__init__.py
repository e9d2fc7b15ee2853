"""Tools of the user's own: Python functions and MCP servers. Their code never runs in the worker's process."""
