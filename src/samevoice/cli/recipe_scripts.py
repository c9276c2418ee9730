"""What the scripts in `recipes/` share, so that each folder can be copied by itself."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError

from samevoice.config.descriptions import parse
from samevoice.errors import UserError
from samevoice.io.tables import read_text

SAMPLE_FLAG = "--sample_data"


def read_command_line(words: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The YAML file's own keys under the script's flags, and the words for `samevoice`."""
    parser = ArgumentParser(
        usage=f"%(prog)s YAML [{SAMPLE_FLAG}] [--key value ...]", allow_abbrev=False
    )
    parser.add_argument("yaml", metavar="YAML", type=Path, help="a file in hparams/")
    parser.add_argument("--data_folder")
    parser.add_argument("--output_folder")
    parser.add_argument(SAMPLE_FLAG, action="store_true", help="synthesise an absent data_folder")
    flags, _ = parser.parse_known_args(words)
    try:
        hparams = dict(parse(read_text(flags.yaml)))
    except (UserError, OSError, YAMLError, TypeError, ValueError) as error:
        sys.exit(f"error: {flags.yaml} cannot be read as a recipe: {error}")
    hparams |= {key: value for key, value in vars(flags).items() if value is not None}
    if not isinstance(hparams.get("data_folder"), str):
        sys.exit(f"error: Give --data_folder, or set it in {flags.yaml}.")
    return hparams, [word for word in words if word != SAMPLE_FLAG]
