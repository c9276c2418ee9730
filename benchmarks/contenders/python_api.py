"""A loaded model on arrays in memory: `samevoice.load` against SpeechBrain's interface."""

from pathlib import Path

import torch
from speechbrain.inference.speaker import SpeakerRecognition

import samevoice
from benchmarks.measuring import as_contender, median_calls
from samevoice.io.audio import FULL_SCALE, read_audio

MOST_CLIPS = 30


def main(model: str, folder: str) -> dict[str, float]:
    files = sorted(Path(folder).rglob("*.mp3"))[:MOST_CLIPS]
    waves = [read_audio(path).astype("float32") / FULL_SCALE for path in files]
    stock = SpeakerRecognition.from_hparams(model, run_opts={"device": "cpu"})
    ours = samevoice.load(model, device="cpu")

    @torch.inference_mode()
    def peer(some: list) -> None:
        for wave in some:
            stock.encode_batch(torch.from_numpy(wave))

    return {"clips": len(waves)} | median_calls(
        many=lambda: ours.embed(waves),
        peer_many=lambda: peer(waves),
        one=lambda: ours.embed(waves[:1]),
        peer_one=lambda: peer(waves[:1]),
    )


if __name__ == "__main__":
    as_contender(main)
