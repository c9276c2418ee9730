"""embed, verify and export."""

import json
from argparse import Namespace

from samevoice.cli.arguments import (
    MODEL_HELP,
    Commands,
    add_command,
    add_hardware,
    hardware_options,
    path,
)

AUDIO_HELP = "files, folders or a manifest"
WHOLE_HELP = "keep long pauses and clips without speech, as the recipes' tests do"
BACK_END_HELP = "a back end that `samevoice audit` saved for this model"


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, embed)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("audio", type=path, nargs="+", metavar="AUDIO", help=AUDIO_HELP)
    parser.add_argument("--out", type=path, required=True, metavar="E.npz")
    parser.add_argument("--whole_clips", action="store_true", help=WHOLE_HELP)
    add_hardware(parser)

    parser = add_command(commands, verify)
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("recordings", type=path, nargs=2, metavar="AUDIO")
    parser.add_argument("--threshold", type=float, help="instead of the model's own")
    parser.add_argument("--back_end", type=path, metavar="FILE", help=BACK_END_HELP)
    parser.add_argument("--json", action="store_true")
    add_hardware(parser)

    parser = add_command(commands, export)
    parser.add_argument("model", metavar="MODEL", help="a model's folder, or a hub name")
    parser.add_argument("--out", type=path, required=True, metavar="DIR")
    parser.add_argument("--onnx", action="store_true", help="add model.onnx")
    parser.add_argument("--int8", action="store_true", help="add model.onnx and model.int8.onnx")
    parser.add_argument("--projection", type=path, help="projection.npz from `samevoice bilingual`")
    parser.add_argument("--back_end", type=path, metavar="FILE", help=BACK_END_HELP)
    parser.add_argument("--manifest", type=path, help="held-out clips, for int8 and thresholds")
    parser.add_argument("--license", default="other", help="of the weights, as the hub names it")


def embed(args: Namespace) -> None:
    """Turn recordings into speaker embeddings."""
    from samevoice.steps.embed import embed

    embed(args.model, args.audio, args.out, args.whole_clips, **hardware_options(args))


def verify(args: Namespace) -> None:
    """Say whether two recordings are of the same speaker."""
    from samevoice import load

    first, second = args.recordings
    model = load(args.model, back_end=args.back_end, **hardware_options(args))
    verdict = model.verify(first, second, args.threshold)
    if args.json:
        print(json.dumps(verdict))
    elif verdict["same_speaker"] is None:
        print(f"score {verdict['score']:.4f}: no decision, as {verdict['reason']}.")
        print("To decide, give a --threshold that was set on audio like this.")
        if verdict["threshold"] is None:
            print("`samevoice audit` sets one on your corpus, in a file for --back_end.")
    else:
        decision = "same speaker" if verdict["same_speaker"] else "different speakers"
        threshold = f"threshold {verdict['threshold']:.4f}: {verdict['threshold_source']}"
        print(f"score {verdict['score']:.4f}: {decision} ({threshold})")


def export(args: Namespace) -> None:
    """Write a folder that SpeechBrain loads and the Hugging Face hub accepts."""
    from samevoice.export.pipeline import export

    export(
        args.model,
        args.out,
        args.onnx,
        args.int8,
        args.projection,
        args.manifest,
        args.license,
        back_end=args.back_end,
    )
