"""A five-language CLTM run with HuBERT base: its parts are timed, and the run is projected."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import compressed_corpus, hubert_base
from benchmarks.measuring import Row, contend, machine
from samevoice.crosslingual.run_plan import PUBLISHED_RUNS, RunPlan
from samevoice.crosslingual.variance import Variance

LANGUAGES, N, TEST_CLIPS = 5, 1000, 1000
# For each kind of model, their number, their updates and the clips that each embeds.
OWN_LANGUAGE = [(5, N, TEST_CLIPS), (5, 2 * N, TEST_CLIPS)]
OUR_MODELS = [*OWN_LANGUAGE, (10, 2 * N, 2 * TEST_CLIPS)]
PUBLISHED_MODELS = [*OWN_LANGUAGE, (20, 2 * N, TEST_CLIPS)]
# Of a gain's variance. It has not been measured on real speech, so neither end is favoured.
ASSUMED_SAMPLING_SHARE = 0.5


def on_cpu(scratch: Path) -> Iterator[Row]:
    yield from _race(scratch, "cpu", 30, 30, {"fp32": "3x", "bf16": "1.5x"})


def on_gpu(scratch: Path) -> Iterator[Row]:
    # Recording its graphs is much of a short cell's time, so ours runs at full length.
    yield from _race(scratch, "cuda", N, 200, {"fp32": "10x", "bf16": ""})


def _projected(models: list[tuple[int, int, int]], times: dict[str, float]) -> float:
    return sum(
        count * (times["start"] + updates * times["update"] + clips * times["embed"])
        for count, updates, clips in models
    )


def _race(scratch: Path, device: str, own: int, theirs: int, targets: dict) -> Iterator[Row]:
    """Our cell trains on `own` clips and embeds as many, and the peer's `theirs`."""
    folder = compressed_corpus(scratch, "mp3", 2 * own)
    shared = {"checkpoint": hubert_base(scratch), "folder": folder, "device": device}
    ours = contend("our_cell", clips=own, **shared)
    decoding = LANGUAGES * (2 * N + TEST_CLIPS) * ours["decode"]
    our_run = ours["worker"] + decoding + _projected(OUR_MODELS, ours)
    one_pass = ours["operations"] / machine(device)["rate"]
    floors = {"start": 0, "update": 3 * one_pass, "embed": one_pass}

    for precision in sorted({"fp32", machine(device)["precision"]}, reverse=True):
        peer = contend("published_cell", clips=theirs, precision=precision, **shared)
        peer["start"] = peer["seconds"] - theirs * (peer["update"] + peer["embed"])
        name = f"the published procedure, {precision}"
        yield Row("Start one CLTM cell", ours["start"], name, peer["start"])
        updates = ours["update"], name, peer["update"], floors["update"]
        is_equal = device == "cpu" and precision == machine(device)["precision"]
        yield Row(
            "One HuBERT update",
            *updates,
            "1.6x" if is_equal else "",
            profile=ours["update_profile"],
        )
        yield Row(
            "Embed a clip with HuBERT",
            ours["embed"] + ours["decode"],
            f"transformers clip by clip, {precision}",
            peer["embed"],
            floors["embed"],
            "1.4x" if is_equal else "",
            profile=ours["embed_profile"],
        )
        runs = our_run, name, _projected(PUBLISHED_MODELS, peer), _projected(OUR_MODELS, floors)
        yield Row(f"One CLTM run, N={N}", *runs, targets[precision], "a projection")
        yield _whole_study(*runs, "10x" if device == "cpu" and precision == "fp32" else "")


def _whole_study(ours: float, name: str, theirs: float, floor: float, target: str) -> Row:
    """From the seconds of one run: those that `plan` would choose, against the published number."""
    runs, most, fewest = (
        RunPlan.of(Variance(total=1, of_seeds=1 - share)).runs
        for share in (ASSUMED_SAMPLING_SHARE, 0, 1)
    )
    note = (
        f"a projection: {runs} runs against {PUBLISHED_RUNS}, assuming that "
        f"{ASSUMED_SAMPLING_SHARE:.0%} of the variance lies between samplings; "
        f"{most} runs at 0%, {fewest} at 100%"
    )
    work = "A five-language study, equally narrow"
    return Row(work, runs * ours, name, PUBLISHED_RUNS * theirs, runs * floor, target, note)
