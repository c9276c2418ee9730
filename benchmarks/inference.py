"""`embed`, `verify`, one-thread inference, and how soon the command answers."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.inputs import FORMATS, compressed_corpus, stock_ecapa
from benchmarks.measuring import SAMEVOICE, Row, contend, machine, median_calls, run, start


def on_cpu(scratch: Path) -> Iterator[Row]:
    model = stock_ecapa(scratch)
    one = contend("one_thread", model=model)
    peer, fp32_floor = ("ONNX Runtime, fp32", one["peer"]), one["fp32_floor"]
    floor = one["operations"] / machine("cpu")["rate"] * machine("cpu")["threads"]
    yield Row("ECAPA C=1024, 6 s, one thread", one["network"], *peer, floor, "2x")
    work, profile = "Its `model.onnx`, one thread", one["graph_profile"]
    note = f"floor by {one['fp32_library']}"
    yield Row(work, one["graph"], *peer, fp32_floor, note=note, profile=profile)
    work, profile = "Its `model.int8.onnx`, one thread", one["int8_profile"]
    note = f"floor by {one['int8_library']}"
    yield Row(work, one["int8"], *peer, one["int8_floor"], "3x", note, profile)
    int8_peer = "ONNX Runtime, int8", one["int8_peer"]
    yield Row("The same, at equal precision", one["int8"], *int8_peer, one["int8_floor"])
    clip_floor = mean(FORMATS["mp3"].seconds) / 6 * one["operations"] / machine("cpu")["rate"]
    yield from _embedding(scratch, model, clip_floor)
    yield from _cold_starts(scratch, model)


def _exported(scratch: Path, model: Path) -> Path:
    folder = scratch / "exported-ecapa"
    if not folder.exists():
        run(*SAMEVOICE, "export", model, "--out", folder, "--int8")
    return folder


def _embedding(scratch: Path, model: Path, clip_floor: float) -> Iterator[Row]:
    def ours(folder: Path, *flags: str, encoder: Path = model) -> float:
        options = "--device", "cpu", "--out", scratch / "e.npz", *flags
        return run(*SAMEVOICE, "embed", encoder, folder, *options).seconds

    def peer(folder: Path, size: int) -> float:
        options = {"model": model, "folder": folder, "batch_size": size}
        return contend("speechbrain_embedding", **options)["seconds"]

    small, large = (compressed_corpus(scratch, "mp3", count) for count in (40, 1000))
    # The small input decides which way the peer embeds the large one.
    seconds, size = min((peer(small, size), size) for size in (1, 8))
    name = f"SpeechBrain, fp32, batches of {size}"
    yield Row("`embed`, 40 mp3 files", ours(small), name, seconds, 40 * clip_floor, "3x")
    work, graph = "The same, on an export with its graph", _exported(scratch, model)
    yield Row(work, ours(small, encoder=graph), name, seconds, target="3x", note="fp32")
    profile = contend("embedding_profile", model=model, folder=small)["profile"]
    seconds = ours(large)
    theirs = name, peer(large, size)
    yield Row("`embed`, 1,000 mp3 files", seconds, *theirs, 1000 * clip_floor, "3x", "", profile)
    int8 = ours(large, encoder=graph / "model.int8.onnx")
    yield Row("The same, on its `model.int8.onnx`", int8, *theirs, target="3x", note="int8")
    whole = "`--whole_clips`", ours(large, "--whole_clips")
    yield Row("`embed`, 1,000 files: the cost of finding speech", seconds, *whole, target="0.9x")


def _cold_starts(scratch: Path, model: Path) -> Iterator[Row]:
    pair = sorted(compressed_corpus(scratch, "mp3", 40).rglob("*.mp3"))[:2]
    exported = _exported(scratch, model)

    def mistype() -> None:
        command = *SAMEVOICE, "train", "ecapa_c512", "--chanels", 8
        assert start(*command, stderr=subprocess.DEVNULL).wait()

    times = median_calls(
        graph=lambda: run(*SAMEVOICE, "verify", exported, *pair, "--device", "cpu"),
        network=lambda: run(*SAMEVOICE, "verify", model, *pair, "--device", "cpu"),
        peer=lambda: contend("speechbrain_embedding", model=model, pair=pair),
        help=lambda: run(*SAMEVOICE, "--help"),
        mistyped=mistype,
    )
    peer = "SpeechBrain's `verify_files`, fp32", times["peer"]
    work = "`verify`, cold, on an export with its graph"
    yield Row(work, times["graph"], *peer, target="5x", note="fp32, without torch")
    yield Row("`verify`, cold, without a graph", times["network"], *peer, target="1x")
    yield Row("`--help`", times["help"], target="0.5 s")
    yield Row("Refuse a mistyped key", times["mistyped"], note="no data is read")
