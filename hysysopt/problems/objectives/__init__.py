"""A user's own functions, as the rules of a Moves."""
