"""Train speaker encoders and measure how far they depend on language."""

__version__ = "0.1.0"

CORPORA = ("voxceleb", "commonvoice", "tidyvoice", "kaldi", "folders", "csv")
MAX_REJECTED_SHARE = 0.05
