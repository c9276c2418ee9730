#!/usr/bin/env python3
"""Train a speaker encoder, score it and write a report.

    python train_speaker_embeddings.py hparams/ecapa_c1024.yaml --data_folder VOXCELEB

The same as `samevoice train`.
"""

import sys

from samevoice.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
