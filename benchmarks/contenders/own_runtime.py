"""A model as its own toolkit runs it: one clip after another, each on all cores."""

from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from benchmarks.measuring import as_contender
from samevoice.io.audio import FULL_SCALE, SAMPLE_RATE, read_audio


def main(task: str, **arguments: object) -> None:
    tasks = {"graph": graph, "transformers": transformers, "write_graph": write_graph}
    with torch.no_grad():
        tasks[task](**arguments)


def graph(model: str, folder: str) -> None:
    import onnxruntime
    from torchaudio.compliance import kaldi

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    for wave in _waves(folder):
        features = kaldi.fbank(wave[None] * FULL_SCALE, num_mel_bins=80, window_type="hamming")
        session.run(["embs"], {"feats": (features - features.mean(0))[None].numpy()})


def transformers(model: str, folder: str, layer: int) -> None:
    from transformers import AutoModel, Wav2Vec2FeatureExtractor

    network, preprocessor = AutoModel.from_pretrained(model), Wav2Vec2FeatureExtractor()
    for wave in _waves(folder):
        given = preprocessor(wave.numpy(), sampling_rate=SAMPLE_RATE, return_tensors="pt")
        network(**given, output_hidden_states=True).hidden_states[layer].mean(1)


def _waves(folder: str) -> Iterator[torch.Tensor]:
    for path in sorted(Path(folder).rglob("*.mp3")):
        yield torch.from_numpy(read_audio(path)) / FULL_SCALE


class Block(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        stride = width // before
        first, second = nn.Conv2d(before, width, 3, stride, 1), nn.Conv2d(width, width, 3, 1, 1)
        self.inner = nn.Sequential(first, nn.ReLU(), second)
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(before, width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.inner(x) + self.shortcut(x)).relu()


class ResNet34(nn.Module):
    """In the shape of WeSpeaker's, with its batch norms folded in as an export leaves them."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32] * 3 + [64] * 4 + [128] * 6 + [256] * 3
        blocks = map(Block, [32, *widths], widths)
        self.layers = nn.Sequential(nn.Conv2d(1, 32, 3, 1, 1), nn.ReLU(), *blocks)
        self.embedding = nn.Linear(2 * 256 * 10, 256)

    def forward(self, feats: torch.Tensor) -> torch.Tensor:
        x = self.layers(feats.mT[:, None]).flatten(1, 2)
        return self.embedding(torch.cat([x.mean(2), x.std(2)], dim=1))


def write_graph(model: str) -> None:
    names = {"input_names": ["feats"], "output_names": ["embs"]}
    frames = {"dynamic_shapes": ({1: torch.export.Dim.DYNAMIC},)}
    torch.onnx.export(ResNet34().eval(), (torch.randn(1, 200, 80),), model, **names, **frames)


if __name__ == "__main__":
    as_contender(main)
