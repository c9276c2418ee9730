"""The commands that take files and give files: prepare, embed, score and metrics."""
