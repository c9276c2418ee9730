"""The stages of each command, and the files that pass between them."""

STAGES = ("prepare", "train", "embed", "score", "report")
ANALYSES = ("interval", "cltm", "bilingual", "shift")
