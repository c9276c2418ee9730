"""The first job: train one model and measure it."""

STAGES = ("prepare", "train", "embed", "score", "report")
