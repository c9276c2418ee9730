"""One Brain for every encoder, with its batches, schedules and checkpoints."""
