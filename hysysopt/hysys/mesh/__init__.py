"""The systolic mesh: its two kinds of cell, and their kernels for each device."""
