"""Use a trained encoder: load it, embed with it, export it."""
