"""What `squad doctor` and `squad metrics` find out about a fleet."""
