"""Other toolkits' models against their own runtimes, and the Python API."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import compressed_corpus, hubert_base, stock_ecapa
from benchmarks.measuring import SAMEVOICE, Row, contend, run

CLIPS = 200
LAYER = 3


def on_cpu(scratch: Path, clips: int = CLIPS) -> Iterator[Row]:
    folder, graph = compressed_corpus(scratch, "mp3", clips), scratch / "resnet34.onnx"
    checkpoint = hubert_base(scratch)
    contend("own_runtime", task="write_graph", model=graph)

    def ours(model: object) -> float:
        out = scratch / "outside.npz"
        return run(*SAMEVOICE, "embed", model, folder, "--device", "cpu", "--out", out).seconds

    def peer(task: str, model: Path, **options: object) -> float:
        return contend("own_runtime", task=task, model=model, folder=folder, **options)["seconds"]

    work = f"`embed`, {clips} mp3 files"
    wespeaker = "torchaudio's features and ONNX Runtime, as WeSpeaker calls them"
    yield Row(
        f"{work}, a ResNet34 graph", ours(graph), wespeaker, peer("graph", graph), target="1x"
    )
    library = "transformers, clip by clip", peer("transformers", checkpoint, layer=LAYER)
    seconds = ours(f"{checkpoint}:layer={LAYER}")
    yield Row(f"{work}, layer {LAYER} of HuBERT base", seconds, *library, target="2x")

    times = contend("python_api", model=stock_ecapa(scratch), folder=folder)
    for name, work in {"many": f"{times['clips']} arrays", "one": "one array"}.items():
        stock = "SpeechBrain's `encode_batch`, clip by clip", times[f"peer_{name}"]
        yield Row(f"`model.embed`, {work}, ECAPA C=1024", times[name], *stock, note="once loaded")
