"""An experiment's folders, and the demo that stands in when no data is given."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from samevoice.config.loading import Config
from samevoice.config.settings import Settings, validated
from samevoice.errors import UserError
from samevoice.experiment import debug
from samevoice.io.outputs import Outputs, System, claimed, refuse_inside
from samevoice.io.packing import CODED, SOUNDS, SPEECH
from samevoice.io.storage import write_text

logger = logging.getLogger(__name__)

LOG, SAVED_CONFIG, PACKED = "log.txt", "hyperparams.yaml", "packed"
DEMO_BANNER = """\
========================================================================================
DEMO: no data_folder was given, so this runs on a small SYNTHETIC corpus.
Its figures say nothing about real speech. For a real run, add --data_folder FOLDER.
%s
========================================================================================"""


@dataclass(frozen=True)
class Experiment:
    config: Config
    folder: Path
    is_demo: bool

    @classmethod
    def of(cls, config: Config) -> "Experiment":
        settings, is_demo = config.settings, config.settings.data_folder is None
        if not is_demo and not str(settings.data_folder).strip():
            raise UserError("data_folder is empty. Give a corpus, or leave the key out for a demo.")
        config = config.as_demo() if is_demo else config
        default = Path("results", f"{config.name}{'-demo' if is_demo else ''}", str(settings.seed))
        folder = Path(settings.output_folder or default).expanduser()
        if settings.debug:
            folder = debug.debug_folder(folder, settings.debug_persistently)
            fate = "" if settings.debug_persistently else " --debug_persistently keeps its files."
            logger.warning(debug.BANNER, folder, fate)
        if "output_folder" in config.referred_to and str(folder) != settings.output_folder:
            config = config.override({"output_folder": str(folder)}, "the run")
        experiment = cls(config, folder, is_demo)
        inputs = (settings.data_folder, settings.musan_folder, settings.rir_folder)
        packed = (experiment.packed_folder / part for part in (SPEECH, SOUNDS, CODED))
        for output in (experiment.folder, *packed):
            refuse_inside(output, *(Path(given).expanduser() for given in inputs if given))
        return experiment

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def is_synthetic(self) -> bool:
        return self.is_demo or self.settings.synthetic_data

    @property
    def packed_folder(self) -> Path:
        return Path(self.settings.packed_folder or self.folder / PACKED).expanduser()

    @property
    def data_folder(self) -> Path:
        return Path(str(self.settings.data_folder)).expanduser()

    @contextmanager
    def held(self, outputs: Outputs, system: System | None = None) -> Iterator[None]:
        """Claim the folder for `outputs`, and copy messages to its log."""
        with claimed(self.folder, outputs, system):
            handler = logging.FileHandler(self.folder / LOG, encoding="utf-8")
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
            logging.getLogger("samevoice").addHandler(handler)
            try:
                yield
            finally:
                logging.getLogger("samevoice").removeHandler(handler)
                handler.close()

    def save_config(self, classes: int | None = None) -> None:
        write_text(self.folder / SAVED_CONFIG, self.config.flattened(classes))

    def with_data(self) -> "Experiment":
        """For a demo, synthesise the corpus and point the settings at it."""
        if not self.is_demo:
            return self
        from samevoice.corpora.synthetic import DEFAULT_LANGUAGES, SyntheticCorpus

        shortened = ", ".join(f"{k}={self.config.values[k]}" for k in self.settings.demo_settings)
        logger.warning(DEMO_BANNER, f"Demo settings: {shortened or 'none'}.")
        place = self.config.place("synthetic_corpus")
        corpus = validated(SyntheticCorpus, self.settings.synthetic_corpus, lambda _: place)
        languages, pivot = self.settings.languages or DEFAULT_LANGUAGES, self.settings.pivot
        made = corpus.write(self.folder, sorted(languages, key=lambda name: name != pivot))
        places = {
            "corpus": "csv",
            "data_folder": str(made / "speech"),
            "musan_folder": self.settings.musan_folder or str(made / "musan"),
            "rir_folder": self.settings.rir_folder or str(made / "rirs"),
        }
        return replace(self, config=self.config.override(places, "the demo"))
