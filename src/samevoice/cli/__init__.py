"""The `samevoice` command. Only arguments are parsed here."""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence

from samevoice import __version__
from samevoice.cli import auditing, models, scoring, studies, training
from samevoice.cli.arguments import refuse_repeats
from samevoice.cli.overrides import with_values
from samevoice.errors import Interrupted, UserError, suggestion


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="samevoice",
        description="Train speaker encoders and measure how far they depend on language.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    for group in (auditing, training, models, scoring, studies):
        group.add_commands(commands)
    words = sys.argv[1:] if arguments is None else arguments
    args, unknown = parser.parse_known_args(words)
    args.overrides = with_values(unknown)
    if args.overrides and not getattr(args, "yaml", None):
        flags = [f"--{name}" for name in vars(args)]
        parser.error(f"unrecognised argument {unknown[0]}.{suggestion(unknown[0], flags)}")

    _show_messages()
    atexit.register(_skip_last_collection)
    try:
        refuse_repeats(words, commands.choices[args.command])
        args.run(args)
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}.")
    except (Interrupted, KeyboardInterrupt) as stop:
        print("Stopped. Run the same command again to continue.", file=sys.stderr)
        sys.exit(128 + getattr(stop, "signal_number", signal.SIGINT))
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error).split(".")[0]:
            raise
        sys.exit("error: Out of memory. Lower --batch_size.")


def _show_messages() -> None:
    logger = logging.getLogger("samevoice")
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.handlers, logger.propagate = [logging.StreamHandler()], False


def _skip_last_collection() -> None:
    """It takes half a second once torch is imported. Without it, Triton would report leaks."""
    if "triton" not in sys.modules:
        gc.freeze()
