"""`Squad` and `AsyncSquad`."""
