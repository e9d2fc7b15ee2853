"""The routes under /v1. Each is thin over the client."""
