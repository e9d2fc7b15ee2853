"""The client over HTTP, and the web page."""
