"""What a run and a study share: a YAML file's folders, and its augmentation data."""
