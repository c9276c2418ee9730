"""Each module is one side of a race, run in a process of its own. It prints its times as JSON."""
