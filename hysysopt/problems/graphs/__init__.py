"""Problems on graphs, other than MaxCut, and what they share with it."""
