"""Measurements, which are not part of CI."""
