"""Where `embed` spends its time, once the model is loaded."""

from pathlib import Path

from benchmarks.measuring import as_contender
from benchmarks.profiles import torch_profile
from samevoice.inference.loading import load_speaker_model
from samevoice.steps.embed import list_clips


def main(model: str, folder: str) -> dict:
    embedder, clips = load_speaker_model(model, "cpu"), list_clips([Path(folder)])
    with torch_profile() as profile:
        embedder.embed_files(clips)
    return {"profile": profile}


if __name__ == "__main__":
    as_contender(main)
