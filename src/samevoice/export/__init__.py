"""A model as a folder to share."""
