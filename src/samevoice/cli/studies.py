"""study, and its four analyses: interval, cltm, bilingual and shift."""

from argparse import ArgumentParser, Namespace
from typing import Any

from samevoice.cli.arguments import (
    MODEL_HELP,
    YAML_HELP,
    Commands,
    add_command,
    config_of,
    names,
    path,
)
from samevoice.errors import UserError
from samevoice.workflows import ANALYSES

ANALYSIS_KEYS = ("pivot", "min_bilingual_speakers", "min_bilingual_clips", "language_distances")
HARDWARE_KEYS = ("device", "precision")


def add_commands(commands: Commands) -> None:
    for command in (study, interval, cltm, bilingual, shift):
        parser = add_command(commands, command)
        count = None if command in (study, interval) else "?"
        parser.add_argument("yaml", metavar="YAML", nargs=count, help=YAML_HELP)
        parser.add_argument(
            "--dry_run", action="store_true", help="print cells, hours and disk, and stop"
        )
        if command is cltm:
            other = parser.add_argument_group("without YAML, on results from anywhere")
            other.add_argument("--runs", type=path, metavar="runs.csv")
            other.add_argument(
                "--families", type=names, default=[], help="as in xx=Romance,yy=Basque"
            )
            other.add_argument("--out", type=path, metavar="DIR")
        elif command in (bilingual, shift):
            _add_single_model(parser)


def _add_single_model(parser: ArgumentParser) -> None:
    other = parser.add_argument_group("without YAML, on any model")
    other.add_argument("--manifest", type=path, metavar="M.csv", help="with spk_id and language")
    source = other.add_mutually_exclusive_group()
    source.add_argument("--model", help=MODEL_HELP)
    source.add_argument("--embeddings", type=path, metavar="E.npz")
    other.add_argument("--out", type=path, metavar="DIR")
    for key in (*ANALYSIS_KEYS, *HARDWARE_KEYS):
        other.add_argument(f"--{key}", help="as the YAML key")


def study(args: Namespace) -> None:
    """Run all four analyses of a study file, and write one report."""
    _run_study(args, ANALYSES)


def interval(args: Namespace) -> None:
    """Draw learning curves, and choose the N of a study."""
    _run_study(args, ("interval",))


def cltm(args: Namespace) -> None:
    """Compute the Cross-Lingual Transfer Matrix."""
    if args.yaml:
        return _run_study(args, ("cltm",))
    if not (args.runs and args.out) or not all("=" in pair for pair in args.families):
        raise UserError(
            "Give a study's YAML, or --runs runs.csv --out DIR [--families xx=Romance]."
        )
    from samevoice.workflows.analyses import cltm_from_runs

    return cltm_from_runs(args.runs, args.out, dict(pair.split("=", 1) for pair in args.families))


def bilingual(args: Namespace) -> None:
    """Verify the same speakers within and across languages."""
    _run_either(args, "bilingual")


def shift(args: Namespace) -> None:
    """Measure how far speakers' embeddings move between languages."""
    _run_either(args, "shift")


def _given(args: Namespace, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(args, key, None))}


def _run_study(args: Namespace, analyses: tuple[str, ...]) -> None:
    for key in _given(args, ("runs", "families", "manifest", "model", "embeddings", "out")):
        raise UserError(f"--{key} is for use without YAML. A study writes to --output_folder.")
    also_keys = _given(args, ANALYSIS_KEYS + HARDWARE_KEYS)
    args.overrides += (f"--{key}={value}" for key, value in also_keys.items())
    config = config_of(args)
    from samevoice.workflows.study import study

    study(config, analyses, args.dry_run)


def _run_either(args: Namespace, analysis: str) -> None:
    if args.yaml:
        return _run_study(args, (analysis,))
    if not (args.manifest and args.pivot and args.out and (args.model or args.embeddings)):
        raise UserError(
            "Give a study's YAML, or --manifest, --pivot, --out, and --model or --embeddings."
        )
    from samevoice.settings import StudySettings, checked
    from samevoice.workflows.analyses import SingleModelAnalysis

    settings = checked(StudySettings, _given(args, ANALYSIS_KEYS), lambda key: f"--{key}")
    work = SingleModelAnalysis(analysis, args.manifest, settings, args.out)
    if args.embeddings:
        return work.of_embeddings(args.embeddings)
    from samevoice.workflows.embed import load_embedder

    embedder = load_embedder(args.model, **_given(args, HARDWARE_KEYS))
    return work.of_model(embedder.embed_files, title=args.model)
