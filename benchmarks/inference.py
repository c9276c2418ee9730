"""`embed`, `verify`, one-thread inference, and how soon the command answers."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.inputs import FORMATS, compressed_corpus, stock_ecapa
from benchmarks.measuring import SAMEVOICE, Row, contend, machine, median_run, run, start

PEER_BATCH_SIZES = (1, 8)


def on_cpu(scratch: Path) -> Iterator[Row]:
    model = stock_ecapa(scratch)
    one = contend("one_thread", model=model)
    floor = one["operations"] / machine("cpu")["rate"] * machine("cpu")["threads"]
    peer_name = "ONNX Runtime, fp32"
    yield Row("ECAPA C=1024, 6 s, one thread", one["ours"], peer_name, one["peer"], floor, "2x")
    yield Row("The same with int8", one["int8"], peer_name, one["peer"], target="3x")

    batch_sizes = PEER_BATCH_SIZES
    for count in (40, 1000):
        folder = compressed_corpus(scratch, "mp3", count)
        ours = run(
            *SAMEVOICE, "embed", model, folder, "--device", "cpu", "--out", scratch / "e.npz"
        )
        peers = {
            size: contend("speechbrain_embedding", model=model, folder=folder, batch_size=size)[
                "seconds"
            ]
            for size in batch_sizes
        }
        # The small input decides which way the peer embeds the large one.
        batch_sizes = (min(peers, key=peers.get),)
        audio_seconds = count * median(FORMATS["mp3"][2])
        floor = audio_seconds / 6 * one["operations"] / machine("cpu")["rate"]
        peer_name = f"SpeechBrain, batches of {batch_sizes[0]}"
        yield Row(
            f"`embed`, {count:,} mp3 files",
            ours.seconds,
            peer_name,
            min(peers.values()),
            floor,
            "2x",
        )

    pair = sorted(folder.rglob("*.mp3"))[:2]
    ours = median_run(*SAMEVOICE, "verify", model, *pair, "--device", "cpu")
    peer = median(
        contend("speechbrain_embedding", model=model, pair=pair)["seconds"] for _ in range(3)
    )
    yield Row("`verify`, cold", ours, "SpeechBrain's `verify_files`", peer, target="1x")
    yield Row("`--help`", median_run(*SAMEVOICE, "--help"), target="0.5 s")

    began = time.perf_counter()
    assert start(
        *SAMEVOICE, "train", "ecapa_c512", "--chanels", 8, stderr=subprocess.DEVNULL
    ).wait()
    yield Row("Refuse a mistyped key", time.perf_counter() - began)
