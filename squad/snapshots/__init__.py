"""Moves trees of files between machines and merges them back, all with git."""
