"""Shuffled complex evolution (SCE-UA), for real parameters."""
