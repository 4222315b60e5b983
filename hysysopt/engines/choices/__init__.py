"""The engine of the Choices form."""
