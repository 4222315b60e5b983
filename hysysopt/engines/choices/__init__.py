"""The engines of the Choices form."""
