"""Linear constraints on bits: as users declare them, as a table, and as rules around Moves."""
