"""The prepare stage of a run: split the corpus, pack it, and fix the trials."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.corpora import read_corpus
from samevoice.corpora.split import split_corpus
from samevoice.descriptions import differences
from samevoice.draws import draw_trials
from samevoice.errors import UserError
from samevoice.manifest import write_manifest
from samevoice.packing import PLACE, content_fingerprint, pack
from samevoice.settings import DataSettings
from samevoice.storage import read_record, write_record
from samevoice.tables import write_parquet
from samevoice.trials import Trials, find_rows, read_trials, write_trials
from samevoice.workflows import augmentation_data
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.prepare import counts, describe, without_rejected

logger = logging.getLogger(__name__)

SPLITS = {"train": "Training", "valid": "Validation", "test": "Test"}


@dataclass(frozen=True)
class RunData:
    """The folder `data` of a run. `record` holds counts and fingerprints of the rest."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def read(cls, run_folder: Path) -> "RunData":
        path = run_folder / "data" / "prepared.json"
        if not path.exists():
            raise UserError(f"{run_folder} has no prepared data. Start from --stage prepare.")
        return cls(path.parent, read_record(path))

    def table(self, name: str) -> pl.DataFrame:
        """`train`, `valid`, `test` or `sounds`, with each clip's place in the packed audio."""
        return pl.read_parquet(self.folder / f"{name}.parquet", glob=False)

    def validation_trials(self) -> Trials | None:
        has_speakers = self.record["counts"]["valid"]["speakers"] > 0
        return read_trials(self.folder / "valid_trials.txt") if has_speakers else None

    @property
    def list_names(self) -> list[str]:
        return list(self.record["trials"])

    def trials_path(self, name: str) -> Path:
        return self.folder / "trials" / f"{name}.txt"

    def test_trials(self, name: str) -> Trials:
        return read_trials(self.trials_path(name))

    def check_settings(self, experiment: Experiment) -> None:
        if changed := list(differences(self.record["settings"], _data_settings(experiment))):
            raise UserError(
                f"{self.folder} was prepared with other settings: {'; '.join(changed)}. "
                "Start from --stage prepare."
            )


def _data_settings(experiment: Experiment) -> dict[str, Any]:
    stages = experiment.config.stages
    settings = experiment.settings.section(DataSettings)
    for key in ("data_folder", "musan_folder", "rir_folder"):
        if settings[key] not in (None, "none"):
            settings[key] = str(Path(settings[key]).expanduser().resolve())
    return settings | {
        "sounds": list(augmentation_data.sound_folders(stages)),
        "codec share": augmentation_data.codec_share(stages),
    }


def prepare_run(experiment: Experiment, trained_on: dict[str, str] | None) -> None:
    """`trained_on` has the fingerprints of the data that training has begun on, if it has."""
    settings, stages = experiment.settings, experiment.config.stages
    folder, packed_folder = experiment.folder / "data", experiment.packed_folder
    corpus = read_corpus(settings.corpus, experiment.data_folder, settings.languages)
    listed_sounds = augmentation_data.list_sounds(stages)
    paths = _named(settings.verification_file) or corpus.trial_lists
    lists = {name: read_trials(path).checked(path) for name, path in paths.items()}
    in_corpus = {name: _with_corpus_ids(lists[name], corpus.clips, paths[name]) for name in lists}

    clips = pack(split_corpus(corpus.clips, in_corpus, settings), packed_folder / "speech")
    limit, rejected = settings.max_rejected_share, folder / "rejected.csv"
    clips = without_rejected(clips, rejected, limit)
    tables = {split: clips.filter(pl.col("split") == split).drop("reason") for split in SPLITS}
    tables["sounds"] = augmentation_data.pack_sounds(listed_sounds, packed_folder, rejected, limit)
    fingerprints = {
        "training clips": _stamp(tables["train"], "spk_id", "language"),
        "validation clips": _stamp(tables["valid"], "spk_id", "gender"),
        "augmentation sounds": _stamp(tables["sounds"], "kind"),
    }
    if trained_on and (changed := list(differences(trained_on, fingerprints))):
        raise UserError(
            f"The data has changed since training began in {experiment.folder}: "
            f"{'; '.join(changed)}. Restore it, or choose another --output_folder."
        )
    share = augmentation_data.codec_share(stages)
    tables["train"] = augmentation_data.with_coded_copies(tables["train"], share, packed_folder)

    usable = {
        name: _usable(name, lists[name], in_corpus[name], tables["test"], limit) for name in lists
    }
    usable = usable or {"drawn": draw_trials(tables["test"], settings.split_seed)}
    record = {
        "settings": _data_settings(experiment),
        "packed_folder": str(packed_folder.resolve()),
        "fingerprints": fingerprints,
        "counts": {split: counts(tables[split]) for split in SPLITS},
        "trials": {
            name: {"scored": len(t), "listed": len(lists.get(name, t))}
            for name, t in usable.items()
        },
    }
    _write(RunData(folder, record), tables, usable, settings.split_seed)


def _named(paths: list[str]) -> dict[str, Path]:
    named = {Path(path).stem: Path(path).expanduser() for path in paths}
    if len(named) < len(paths):
        raise UserError("Results are named after each verification_file; give them unlike names.")
    return named


def _stamp(clips: pl.DataFrame, *labels: str) -> str:
    return f"{len(clips):,} clips ({content_fingerprint(clips, *labels)})"


def _with_corpus_ids(trials: Trials, clips: pl.DataFrame, path: Path) -> Trials:
    rows = find_rows(trials.ids, clips["ID"], f"the corpus, though {path} lists them")
    return replace(trials, ids=clips["ID"].gather(rows))


def _usable(
    name: str, trials: Trials, in_corpus: Trials, clips: pl.DataFrame, limit: float
) -> Trials:
    is_usable = in_corpus.ids.is_in(clips["ID"].implode()).to_numpy()
    kept = trials.where(is_usable[trials.enrol] & is_usable[trials.test]).compact()
    if lost := len(trials) - len(kept):
        summary = f"{lost:,} of the {len(trials):,} trials of {name} involve a rejected clip"
        if lost > limit * len(trials):
            raise UserError(f"{summary}. Mend the clips, or raise --max_rejected_share.")
        logger.warning("%s and are left out, as the report will say.", summary)
    return kept


def _write(
    data: RunData, tables: dict[str, pl.DataFrame], lists: dict[str, Trials], seed: int
) -> None:
    folder, record, stamp = data.folder, data.record, data.folder / "prepared.json"
    if stamp.exists() and read_record(stamp) != record:
        (folder.parent / "metrics.json").unlink(missing_ok=True)
    stamp.unlink(missing_ok=True)
    for name, table in tables.items():
        write_parquet(folder / f"{name}.parquet", table)
    for split, title in SPLITS.items():
        listed = tables[split].drop(*PLACE, *augmentation_data.CODED_PLACE, strict=False)
        write_manifest(folder / f"{split}.csv", listed)
        logger.info("%s: %s.", title, describe(tables[split]))
    files = {data.trials_path(name): trials for name, trials in lists.items()}
    if not tables["valid"].is_empty():
        files[folder / "valid_trials.txt"] = draw_trials(tables["valid"], seed)
    for path, trials in files.items():
        write_trials(path, trials.checked(f"With so few usable clips, {path.name}"))
    write_record(stamp, record)
