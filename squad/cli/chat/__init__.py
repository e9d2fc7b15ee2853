"""The conversation that `squad chat` holds with a lead."""
