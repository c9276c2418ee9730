"""The built-in synthetic corpus, with stand-ins for MUSAN and RIRS_NOISES beside it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

from samevoice.corpora import synthesis
from samevoice.corpora.synthesis import Language, Voice, as_samples
from samevoice.io.encoding import write_wav
from samevoice.io.storage import atomic, fingerprint

DEFAULT_LANGUAGES = ("aa", "bb", "cc")
SOUNDS_OF_EACH_KIND = 12


class SyntheticCorpus(BaseModel):
    """The YAML key `synthetic_corpus`. Bilinguals speak the first language and one other."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    speakers: int = Field(28, ge=1, description="Monolingual speakers of each language")
    bilinguals: int = Field(8, ge=0, description="For each language after the first")
    clips: int = Field(8, ge=1, description="Of each speaker in each language")
    seconds: float = Field(1.5, ge=0.5, le=60)
    language_effect: float = Field(1.0, ge=0, le=3)
    population_effect: float = Field(0.0, ge=0, lt=1, description="Makes monolinguals alike")
    seed: int = Field(0, ge=0)

    def write(self, parent: Path, languages: Sequence[str] = DEFAULT_LANGUAGES) -> Path:
        """Make a folder with `speech/manifest.csv`, `musan` and `rirs`, unless it is there."""
        folder = parent / f"synthetic-{fingerprint(self.model_dump(), list(languages))[:8]}"
        manifest = folder / "speech" / "manifest.csv"
        if not manifest.exists():
            self._write_sounds(folder)
            clips = pl.DataFrame(self._write_speech(manifest.parent, languages))
            with atomic(manifest) as partial:
                clips.write_csv(partial)
        return folder

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(int(fingerprint(self.seed, *purpose), 16))

    def _speakers(self, count: int) -> Iterator[tuple[str, int, list[int], float]]:
        """Name, number, languages and variety of voice."""
        for language in range(count):
            variety = 1 - self.population_effect if language else 1.0
            for number in range(self.speakers):
                yield f"mono{language}-{number:03}", number, [language], variety
            for number in range(self.bilinguals if language else 0):
                yield f"both{language}-{number:03}", number, [0, language], 1.0

    def _write_speech(self, folder: Path, names: Sequence[str]) -> list[dict[str, str]]:
        effect = self.language_effect
        languages = [Language.draw(self._rng("language", name), effect) for name in names]
        speakers = list(self._speakers(len(names)))
        rows = []
        for speaker, number, spoken, variety in tqdm(speakers, "Synthesising", disable=None):
            rng, gender = self._rng("speaker", speaker), ("female", "male")[number % 2]
            voice = Voice.draw(rng, gender, variety)
            for language in spoken:
                for take in range(self.clips):
                    seconds = self.seconds * rng.uniform(0.8, 1.2)
                    speech = synthesis.speak(voice, languages[language], seconds, rng)
                    wav = f"{speaker}/{language}-{take:03}.wav"
                    write_wav(folder / wav, as_samples(synthesis.record(speech, rng)))
                    labels = {"spk_id": speaker, "language": names[language], "gender": gender}
                    rows.append({"ID": wav, "wav": wav, **labels})
        return rows

    def _write_sounds(self, folder: Path) -> None:
        rng = self._rng("sounds")
        for number in range(SOUNDS_OF_EACH_KIND):
            talker = Voice.draw(rng, ("female", "male")[number % 2])
            sounds = {
                "musan/noise": synthesis.noise(4, rng),
                "musan/music": synthesis.music(4, rng),
                "musan/speech": synthesis.speak(talker, Language.draw(rng, 1.0), 4, rng),
                "rirs": synthesis.room_response(rng),
            }
            for kind, signal in sounds.items():
                write_wav(folder / kind / f"{number:02}.wav", as_samples(signal))
