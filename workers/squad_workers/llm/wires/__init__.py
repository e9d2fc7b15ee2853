"""The ways in which a request reaches a provider."""
