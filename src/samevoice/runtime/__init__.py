"""Hardware, processes, launchers and seeded draws."""
