"""The third job: measure how far a model from any toolkit depends on language."""
