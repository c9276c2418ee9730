"""The second job: train many small models, and see what one language does for another."""
