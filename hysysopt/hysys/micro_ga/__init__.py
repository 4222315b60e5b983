"""The micro-GA: a handful of solutions bred on a host thread."""
