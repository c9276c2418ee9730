#!/usr/bin/env python3
"""Measure how far speakers' embeddings move between languages.

    python local/measure_centroid_shift.py hparams/iberian_mhubert.yaml --data_folder COMMON_VOICE

The same as `samevoice shift`.
"""

import sys

from samevoice.cli import main

if __name__ == "__main__":
    main(["shift", *sys.argv[1:]])
