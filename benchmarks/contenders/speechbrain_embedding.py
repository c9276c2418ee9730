"""SpeechBrain's pretrained interface: embed a folder, or verify two files."""

import os
from pathlib import Path

import torch
from speechbrain.inference.speaker import SpeakerRecognition
from speechbrain.utils.data_utils import batch_pad_right

from benchmarks.measuring import as_contender


def main(model: str, folder: str = "", batch_size: int = 1, pair: tuple[str, str] = ()) -> None:
    verifier = SpeakerRecognition.from_hparams(model, run_opts={"device": "cpu"})
    if pair:
        verifier.verify_files(*pair)
    # Sorted by size, batches hold little padding.
    files = sorted(Path(folder).rglob("*.mp3") if folder else [], key=os.path.getsize)
    with torch.inference_mode():
        for start in range(0, len(files), batch_size):
            waves = [verifier.load_audio(str(path)) for path in files[start : start + batch_size]]
            verifier.encode_batch(*batch_pad_right(waves))


if __name__ == "__main__":
    as_contender(main)
