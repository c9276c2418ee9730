"""YAML files, the settings in them, and the tables of what they may name."""
