#!/usr/bin/env python3
"""Verify the same speakers within and across languages.

    python local/evaluate_bilingual.py hparams/iberian_mhubert.yaml --data_folder COMMON_VOICE

The same as `samevoice bilingual`.
"""

import sys

from samevoice.cli import main

if __name__ == "__main__":
    main(["bilingual", *sys.argv[1:]])
