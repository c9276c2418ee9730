"""train, compare, prepare and init."""

from argparse import Namespace

from samevoice.cli.arguments import (
    YAML_HELP,
    Commands,
    add_command,
    config_of,
    overrides,
    path,
    positive,
)
from samevoice.config.layouts import LAYOUTS, MAX_REJECTED_SHARE
from samevoice.run import STAGES


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, train)
    parser.add_argument("yaml", metavar="YAML", help=YAML_HELP)
    parser.add_argument("--stage", choices=STAGES, default=STAGES[0], help="the first stage to run")
    parser.add_argument("--stop_stage", choices=STAGES, default=STAGES[-1], help="the last one")

    parser = add_command(commands, compare)
    parser.add_argument(
        "yaml", metavar="YAML", nargs="+", help=f"{YAML_HELP}; the first is the reference"
    )
    parser.add_argument("--seeds", type=positive, default=3, help="runs of each (default 3)")
    parser.add_argument("--out", type=path, required=True, metavar="DIR")

    parser = add_command(commands, prepare)
    parser.add_argument("corpus", choices=LAYOUTS)
    parser.add_argument("folder", type=path, metavar="FOLDER")
    parser.add_argument("--out", type=path, required=True, metavar="DIR")
    parser.add_argument("--packed_folder", type=path, help="keep the decoded audio here")
    parser.add_argument("--max_rejected_share", type=float, default=MAX_REJECTED_SHARE)

    add_command(commands, init).add_argument("folder", type=path, metavar="DIR")


def train(args: Namespace) -> None:
    """Prepare a corpus, train an encoder, score it and write a report."""
    config = config_of(args, "train")
    from samevoice.run.pipeline import train

    train(config, args.stage, args.stop_stage)


def compare(args: Namespace) -> None:
    """Train several recipes over several seeds, and tabulate their differences."""
    from samevoice.config.loading import load_configs

    configs = load_configs(args.yaml, overrides(args.overrides))
    for config in configs:
        config.refuse_ignored("compare")
    from samevoice.run.compare import compare

    compare(configs, args.seeds, args.out)


def prepare(args: Namespace) -> None:
    """Check every clip of a corpus, and write manifest.csv and rejected.csv."""
    from samevoice.steps.prepare import prepare

    prepare(args.corpus, args.folder, args.out, args.packed_folder, args.max_rejected_share)


def init(args: Namespace) -> None:
    """Copy the packaged YAML files into a folder, for editing."""
    from samevoice.config.loading import copy_packaged

    print(f"Wrote {copy_packaged(args.folder)} files to {args.folder}; none was overwritten.")
