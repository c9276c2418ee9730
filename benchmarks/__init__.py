"""Times what users call beside the fastest peer, on synthetic data and random weights."""
