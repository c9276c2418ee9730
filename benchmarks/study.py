"""A five-language CLTM run with HuBERT base: each kind of cell is timed, and the run projected."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import compressed_corpus, hubert_base
from benchmarks.measuring import Row, contend, machine, run

N, TEST_CLIPS = 1000, 1000
# Kind of cell -> its training clips in units of N, and the test sets that our model embeds.
KINDS = {"base": (1, 1), "self": (2, 1), "cross": (2, 2)}
OUR_MODELS = {"base": 5, "self": 5, "cross": 10}
PUBLISHED_MODELS = {"base": 5, "self": 5, "cross": 20}


def on_cpu(scratch: Path) -> Iterator[Row]:
    yield from _race(scratch, "cpu", 20, 20, {"fp32": "3x", "bf16": "1.5x"})


def on_gpu(scratch: Path) -> Iterator[Row]:
    yield from _race(scratch, "cuda", 250, 250, {"fp32": "10x", "bf16": ""})


def _race(scratch: Path, device: str, n: int, tests: int, targets: dict[str, str]) -> Iterator[Row]:
    shared = {
        "checkpoint": hubert_base(scratch),
        "folder": compressed_corpus(scratch, "mp3", 2 * (n + tests)),
        "device": device,
    }
    kinds = {kind: [n * clips, tests * sets] for kind, (clips, sets) in KINDS.items()}
    ours = contend("our_cells", kinds=kinds, **shared)
    worker_start = run(
        sys.executable,
        "-c",
        "import samevoice.workflows.study, transformers.models.hubert.modeling_hubert",
    )
    our_run = worker_start.seconds + 5 * (2 * N + TEST_CLIPS) * ours["decode"]
    passes = 0
    for kind, count in OUR_MODELS.items():
        updates, embedded = N * KINDS[kind][0], TEST_CLIPS * KINDS[kind][1]
        our_run += count * (
            ours["start"] + updates * ours[kind]["update"] + embedded * ours[kind]["embed"]
        )
        passes += count * (3 * updates + embedded)
    one_pass = ours["operations"] / machine(device)["rate"]
    our_update, our_embed = (
        np.mean([ours[kind][part] for kind in KINDS]) for part in ("update", "embed")
    )

    for precision in sorted({"fp32", machine(device)["precision"]}, reverse=True):
        # A published self cell and cross cell do the same work, so one timing serves both.
        timed = {
            clips: contend(
                "published_cell", updates=n * clips, tests=tests, precision=precision, **shared
            )
            for clips in (1, 2)
        }
        for clips, cell in timed.items():
            cell["start"] = cell["seconds"] - n * clips * cell["update"] - tests * cell["embed"]
        peer_run = 0.0
        for kind, count in PUBLISHED_MODELS.items():
            cell = timed[KINDS[kind][0]]
            peer_run += count * (
                cell["start"] + N * KINDS[kind][0] * cell["update"] + TEST_CLIPS * cell["embed"]
            )
        start, update, embed = (
            np.mean([cell[part] for cell in timed.values()])
            for part in ("start", "update", "embed")
        )
        name = f"the published procedure, {precision}"
        yield Row("Start one CLTM cell", ours["start"], name, start)
        yield Row(
            "One HuBERT update", our_update, name, update, 3 * one_pass, note=f"timed at N={n}"
        )
        yield Row(
            "Embed a clip with HuBERT",
            our_embed + ours["decode"],
            f"transformers clip by clip, {precision}",
            embed,
            one_pass,
            "2x" * (device == "cpu" and precision == "fp32"),
        )
        yield Row(
            "One CLTM run, projected to N=1000",
            our_run,
            name,
            peer_run,
            passes * one_pass,
            targets[precision],
            "a projection",
        )
