"""The tools over MCP. Importing this package must not import the SDK, which is slow: see opening.py."""
