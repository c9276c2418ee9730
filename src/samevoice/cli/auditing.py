"""audit."""

from argparse import SUPPRESS, Namespace
from dataclasses import fields

from samevoice.auditing.options import Options
from samevoice.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_command,
    add_hardware,
    names,
    path,
    probability,
)
from samevoice.config.layouts import LAYOUTS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, audit)
    meaning = f"{MODEL_HELP}; or an embeddings file"
    parser.add_argument("models", metavar="MODEL", nargs="+", help=meaning)
    parser.add_argument("--data_folder", type=path, metavar="PATH", help="a corpus or a manifest")
    parser.add_argument("--out", type=path, metavar="DIR")
    parser.argument_default = SUPPRESS
    parser.add_argument("--corpus", choices=LAYOUTS, help="its layout (default csv)")
    parser.add_argument("--languages", type=lambda text: tuple(names(text)), help="as in es,ca")
    parser.add_argument("--pivot", help="show only the pairs that have this language")
    parser.add_argument("--verification_file", type=path, help="trials for the overall figures")
    parser.add_argument("--p_target", type=probability, help="the prior of minDCF")
    parser.add_argument("--max_rejected_share", type=float, help="of the clips")
    switches = {
        "speakers_are_new": "no model has heard these speakers, whatever their names",
        "whole_clips": "keep long pauses, and clips without speech",
        "synthetic_data": "mark the report as made from synthetic speech",
    }
    for name, meaning in switches.items():
        parser.add_argument(f"--{name}", action="store_true", help=meaning)
    add_hardware(parser)


def audit(args: Namespace) -> None:
    """Measure how far any speaker models depend on language, and win some of it back."""
    from samevoice.auditing.pipeline import audit

    given = {
        field.name: getattr(args, field.name) for field in fields(Options) if field.name in args
    }
    audit(args.models, args.data_folder, args.out, Options(**given))
