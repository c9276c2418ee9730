#!/usr/bin/env python3
"""Check every clip of VoxCeleb, and write manifest.csv and rejected.csv.

    python voxceleb_prepare.py VOXCELEB --out DIR

This is `samevoice prepare voxceleb`, which train.py also does by itself.
"""

import sys
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from samevoice.cli import main
from samevoice.corpora.synthetic import SyntheticCorpus

TRAINING_SPEAKERS, TEST_SPEAKERS = 16, 4


def write_sample(folder: Path) -> None:
    """Write synthetic voices in VoxCeleb's layout, unless `folder` exists."""
    if folder.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    count = TRAINING_SPEAKERS + TEST_SPEAKERS
    corpus = SyntheticCorpus(speakers=count, bilinguals=0, clips=4, seconds=1)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        speech = corpus.write(Path(scratch), ["en"]) / "speech"
        sample = Path(scratch, "sample")
        for number, speaker in enumerate(sorted(speech.glob("mono*"))):
            part = "test" if number < TEST_SPEAKERS else "dev"
            video = sample / part / f"id{number:05}" / "video"
            video.parent.mkdir(parents=True)
            speaker.rename(video)
        _write_trials(sample / "test", sample / "veri_test2.txt")
        sample.rename(folder)


def _write_trials(test: Path, path: Path) -> None:
    clips = sorted(clip.relative_to(test) for clip in test.rglob("*.wav"))
    with path.open("w", encoding="utf-8") as trials:
        for one, other in combinations(clips, 2):
            print(int(one.parent == other.parent), one, other, file=trials)


if __name__ == "__main__":
    main(["prepare", "voxceleb", *sys.argv[1:]])
