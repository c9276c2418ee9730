"""score and metrics."""

import json
from argparse import ArgumentParser, Namespace

from samevoice.cli.arguments import Commands, add_command, names, path, positive, probability
from samevoice.config.back_ends import STEPS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, score)
    parser.add_argument("trials", type=path, metavar="TRIALS")
    parser.add_argument("embeddings", type=path, metavar="E.npz", help="or a Kaldi ark or scp")
    parser.add_argument("--out", type=path, required=True, metavar="DIR")
    parser.add_argument("--cohort", type=path, metavar="C.npz", help="training speakers' vectors")
    parser.add_argument("--top_k", type=positive, default=300, help="for AS-norm (default 300)")
    parser.add_argument("--steps", type=names, help=f"apply these, help or not: {','.join(STEPS)}")
    parser.add_argument(
        "--dev_trials", type=path, help="other speakers' trials, to fit and judge on"
    )
    parser.add_argument("--dev_embeddings", type=path, help="their embeddings, if not in E.npz")
    parser.add_argument("--enrolment", type=path, help="lines of 'model clip clip ...'")
    parser.add_argument("--back_end", type=path, metavar="FILE", help="one that `audit` saved")
    parser.add_argument(
        "--speakers_are_new", action="store_true", help="though the back end knows their names"
    )
    _add_shared(parser)

    parser = add_command(commands, metrics)
    parser.add_argument("scores", type=path, metavar="SCORES")
    parser.add_argument("--trials", type=path, help="the labels, if SCORES has none")
    parser.add_argument("--against", type=path, metavar="SCORES", help="a system to compare with")
    parser.add_argument("--calibrated", action="store_true", help="for log-likelihood ratios")
    parser.add_argument("--json", action="store_true")
    _add_shared(parser)


def _add_shared(parser: ArgumentParser) -> None:
    meaning = "or utt2spk: who speaks in each clip"
    parser.add_argument("--manifest", type=path, action="append", default=[], help=meaning)
    parser.add_argument("--p_target", type=probability, default=0.01, help="the prior of minDCF")


def score(args: Namespace) -> None:
    """Score a trial list from embeddings, step by step up the ladder of back ends."""
    from samevoice.steps.score import score

    score(
        args.trials,
        args.embeddings,
        args.out,
        cohort_path=args.cohort,
        top_k=args.top_k,
        steps=args.steps,
        dev_trials=args.dev_trials,
        dev_embeddings=args.dev_embeddings,
        enrolment=args.enrolment,
        manifests=args.manifest,
        p_target=args.p_target,
        back_end=args.back_end,
        speakers_are_new=args.speakers_are_new,
    )


def metrics(args: Namespace) -> None:
    """EER with its interval, minDCF and AUC for a score file from any toolkit."""
    from samevoice.report.text import in_points, results_table
    from samevoice.steps.metrics import metrics

    result = metrics(
        args.scores, args.trials, args.against, args.manifest, args.p_target, args.calibrated
    )
    if args.json:
        print(json.dumps(result))
        return
    print(results_table(args.scores.name, {"as given": result}))
    if comparison := result.get("comparison"):
        difference = in_points(comparison["eer_difference"], comparison["interval"], decimals=2)
        if comparison["interval"] is not None:
            difference += "; they differ" if comparison["differs"] else "; no clear difference"
        print(f"EER minus that of {args.against}: {difference}.")
