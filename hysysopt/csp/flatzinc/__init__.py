"""FlatZinc: its syntax, the meaning of its builtins, and its output."""
