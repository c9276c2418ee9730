#!/usr/bin/env python3
"""Train the models of the Iberian study, and write its report.

    python train.py hparams/iberian_mhubert.yaml --data_folder COMMON_VOICE

This is `samevoice study`. With --sample_data, a small synthetic corpus is
first written to data_folder, unless that exists.
"""

import sys
from pathlib import Path

from common_voice_prepare import write_sample
from samevoice.cli import main
from samevoice.cli.recipe_scripts import read_command_line

if __name__ == "__main__":
    hparams, words = read_command_line(sys.argv[1:])
    print("Recipe:", hparams.get("extends", words[0]))
    print("Output folder:", hparams.get("output_folder", "the default"))
    if hparams["sample_data"]:
        write_sample(Path(hparams["data_folder"]).expanduser())
    main(["study", *words])
