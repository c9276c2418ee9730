"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, _AppendAction, _SubParsersAction
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samevoice.errors import UserError
from samevoice.inference.kinds import KINDS

if TYPE_CHECKING:
    from samevoice.config.loading import Config

Commands = _SubParsersAction

MODEL_HELP = f"{', '.join(KINDS)}, or a hub name"
YAML_HELP = "a file or a packaged name; any top-level key can follow as --key value"


def add_command(commands: Commands, run: Callable[[Namespace], object]) -> ArgumentParser:
    """A command takes its name and its help from the function that runs it."""
    name, summary = run.__name__, run.__doc__
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=run)
    return parser


def path(text: str) -> Path:
    if not text:
        raise ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def probability(text: str) -> float:
    if not 0 < float(text) < 1:
        raise ArgumentTypeError(f"'{text}' does not lie between 0 and 1")
    return float(text)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_hardware(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--precision", default="auto", choices=("auto", "fp32", "bf16", "fp16"))
    parser.add_argument("--batch_size", type=positive, help="the most clips in a batch")


def hardware_options(args: Namespace) -> dict[str, Any]:
    return {"device": args.device, "precision": args.precision, "batch_size": args.batch_size}


def overrides(words: Sequence[str]) -> dict[str, str]:
    """
    >>> overrides(["--data_folder", "a=b", "--seed=3"])
    {'data_folder': 'a=b', 'seed': '3'}
    """
    flags = {}
    remaining = list(words)
    while remaining:
        flag, has_value, value = remaining.pop(0).partition("=")
        if not flag.startswith("--"):
            raise UserError(f"Expected --key value, not '{flag}'. Lists are written as a,b,c.")
        if not has_value and (not remaining or remaining[0].startswith("--")):
            raise UserError(f"{flag} needs a value, as in {flag} VALUE.")
        flags[_key_of(flag)] = value if has_value else remaining.pop(0)
    return flags


def refuse_repeats(words: Sequence[str], command: ArgumentParser) -> None:
    """Only the last of a repeated flag would count, unless it is one that collects its values."""
    collecting = [action for action in command._actions if isinstance(action, _AppendAction)]
    may_repeat = {flag for action in collecting for flag in action.option_strings}
    flags = [word.partition("=")[0] for word in words if word.startswith("--")]
    keys = Counter(_key_of(flag) for flag in flags if flag not in may_repeat)
    for key, count in keys.items():
        if count > 1:
            raise UserError(
                f"--{key} is given {count} times, and only one can count. Give it once."
            )


def _key_of(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def config_of(args: Namespace, job: str = "study") -> "Config":
    from samevoice.config.loading import load_config

    config = load_config(args.yaml, overrides(args.overrides))
    config.refuse_ignored(job)
    return config
