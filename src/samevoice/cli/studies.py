"""study, plan, and a command for each of its analyses."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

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
from samevoice.study.analyses import ANALYSES

if TYPE_CHECKING:
    from samevoice.config.loading import Config

ANALYSIS_KEYS = ("pivot", "min_bilingual_speakers", "min_bilingual_clips")
OWN_KEYS = {"bilingual": "p_target", "shift": "language_distances"}
WITHOUT_YAML = ("cltm", *OWN_KEYS)
HARDWARE_KEYS = ("device", "precision")
PUBLISHED = "published"
WIDTH_HELP = (
    f"of a gain's 95%% interval in AUC, or '{PUBLISHED}' for that of 20 samplings x 5 seeds"
)


def add_commands(commands: Commands) -> None:
    for command, use in {study: "plan first, for this width", plan: "the width"}.items():
        parser = add_command(commands, command)
        _add_study_file(parser)
        parser.add_argument("--width", type=_width, help=f"{use} {WIDTH_HELP}")
    for name, listed in ANALYSES.items():
        summary = listed.summary
        parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.set_defaults(run=partial(_run_analysis, name))
        _add_study_file(parser, is_optional=name in WITHOUT_YAML)
        if name == "cltm":
            other = parser.add_argument_group("without YAML, on results from anywhere")
            other.add_argument("--runs", type=path, metavar="runs.csv")
            other.add_argument("--families", type=names, help="as in xx=Romance,yy=Basque")
            other.add_argument("--out", type=path, metavar="DIR")
        elif name in OWN_KEYS:
            _add_single_model(parser, OWN_KEYS[name])


def _width(text: str) -> float | str:
    with suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    if text != PUBLISHED:
        raise ArgumentTypeError(f"give '{PUBLISHED}' or a fraction such as 0.01, not '{text}'")
    return text


def _add_study_file(parser: ArgumentParser, is_optional: bool = False) -> None:
    parser.add_argument("yaml", metavar="YAML", nargs="?" if is_optional else None, help=YAML_HELP)
    parser.add_argument(
        "--dry_run", action="store_true", help="print cells, hours and disk, and stop"
    )


def _add_single_model(parser: ArgumentParser, own_key: str) -> None:
    other = parser.add_argument_group("without YAML, on any model")
    other.add_argument("--manifest", type=path, metavar="M.csv", help="with spk_id and language")
    source = other.add_mutually_exclusive_group()
    source.add_argument("--model", help=MODEL_HELP)
    source.add_argument("--embeddings", type=path, metavar="E.npz")
    other.add_argument("--out", type=path, metavar="DIR")
    for key in (*ANALYSIS_KEYS, own_key, *HARDWARE_KEYS):
        other.add_argument(f"--{key}", help="as the YAML key")


def study(args: Namespace) -> None:
    """Run every analysis of a study file, and write one report."""
    if args.width is None:
        _run_study(args)
    elif args.dry_run:
        plan(args)
    else:
        config = plan(args)
        from samevoice.study import pipeline

        pipeline.study(config)


def plan(args: Namespace) -> "Config":
    """Train a pilot, and say how few runs give intervals as narrow as wanted."""
    config = config_of(args)
    from samevoice.study import pilot

    return pilot.plan(config, None if args.width == PUBLISHED else args.width, args.dry_run)


def _run_analysis(name: str, args: Namespace) -> None:
    if args.yaml or name not in WITHOUT_YAML:
        return _run_study(args, name)
    if args.dry_run:
        raise UserError("--dry_run counts the cells of a study's YAML. Without one, leave it out.")
    return _run_on_runs(args) if name == "cltm" else _run_on_one_model(args, name)


def _run_on_runs(args: Namespace) -> None:
    if not (args.runs and args.out):
        raise UserError("Give a study's YAML, or --runs runs.csv --out DIR.")
    from samevoice.study.analyses.cltm import cltm_from_runs

    cltm_from_runs(args.runs, args.out, _families(args.families or []))


def _given(args: Namespace, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(args, key, None)) is not None}


def _families(pairs: list[str]) -> dict[str, str]:
    families: dict[str, str] = {}
    for pair in pairs:
        language, _, family = (part.strip() for part in pair.partition("="))
        if not family or language in families:
            raise UserError(f"--families takes each language once, as in xx=Romance, not '{pair}'.")
        families[language] = family
    return families


def _run_study(args: Namespace, only: str | None = None) -> None:
    for key in _given(args, ("runs", "families", "manifest", "model", "embeddings", "out")):
        raise UserError(f"--{key} is for use without YAML. A study writes to --output_folder.")
    also_keys = _given(args, (*ANALYSIS_KEYS, *OWN_KEYS.values(), *HARDWARE_KEYS))
    args.overrides += (f"--{key}={value}" for key, value in also_keys.items())
    config = config_of(args)
    from samevoice.study.pipeline import study

    study(config, only, args.dry_run)


def _run_on_one_model(args: Namespace, analysis: str) -> None:
    if not (args.manifest and args.pivot and args.out and (args.model or args.embeddings)):
        raise UserError(
            "Give a study's YAML, or --manifest, --pivot, --out, and --model or --embeddings."
        )
    for key in _given(args, HARDWARE_KEYS) if args.embeddings else ():
        raise UserError(f"--{key} is for use with --model. With --embeddings no model is run.")
    from samevoice.auditing.views import SingleModelAnalysis
    from samevoice.config.settings import ScoringSettings, StudySettings, validated

    given = _given(args, (*ANALYSIS_KEYS, OWN_KEYS[analysis]))
    settings = validated(StudySettings, given, "--{}".format)
    p_target = validated(ScoringSettings, given, "--{}".format).p_target
    work = SingleModelAnalysis(analysis, args.manifest, settings, args.out, p_target)
    if args.embeddings:
        return work.of_embeddings(args.embeddings)
    from samevoice.corpora.heard import heard_by
    from samevoice.inference.loading import load_speaker_model

    model = load_speaker_model(args.model, **_given(args, HARDWARE_KEYS))
    weights, heard = model.encoder.fingerprint(), heard_by(args.model).hashes
    return work.of_model(model.embed_files, args.model, weights, heard)
