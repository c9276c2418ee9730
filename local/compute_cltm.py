#!/usr/bin/env python3
"""Compute the Cross-Lingual Transfer Matrix.

    python local/compute_cltm.py hparams/iberian_mhubert.yaml --data_folder COMMON_VOICE

The same as `samevoice cltm`.
"""

import sys

from samevoice.cli import main

if __name__ == "__main__":
    main(["cltm", *sys.argv[1:]])
