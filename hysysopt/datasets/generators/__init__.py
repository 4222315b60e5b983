"""Seeded instances of every kind. What a seed gives never changes."""
