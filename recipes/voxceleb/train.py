#!/usr/bin/env python3
"""Train a speaker encoder on VoxCeleb, score it and write a report.

    python train.py hparams/ecapa_c1024.yaml --data_folder VOXCELEB \\
        --musan_folder MUSAN --rir_folder RIRS_NOISES

This is `samevoice train`. With --sample_data, a small synthetic corpus is
first written to data_folder, unless that exists.
"""

import sys
from pathlib import Path

from samevoice.cli import main
from samevoice.cli.recipe_scripts import read_command_line
from voxceleb_prepare import write_sample

if __name__ == "__main__":
    hparams, words = read_command_line(sys.argv[1:])
    print("Recipe:", hparams.get("extends", words[0]))
    print("Output folder:", hparams.get("output_folder", "the default"))
    if hparams["sample_data"]:
        write_sample(Path(hparams["data_folder"]).expanduser())
    main(["train", *words])
