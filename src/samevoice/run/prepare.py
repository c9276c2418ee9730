"""The prepare stage of a run: split the corpus, pack it, and fix the trials."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.config.settings import DataSettings
from samevoice.corpora import read_corpus
from samevoice.errors import UserError
from samevoice.experiment import augmentation_data, debug
from samevoice.experiment.setup import Experiment
from samevoice.io.packing import PLACE, SPEECH, content_fingerprint
from samevoice.io.stamps import is_fresh, refuse_stale
from samevoice.io.storage import write_record
from samevoice.io.tables import write_parquet, write_table
from samevoice.manifest import write_manifest
from samevoice.run.data import RunData
from samevoice.run.folder import SPLITS, RunFolder
from samevoice.run.split import SPLIT_KEYS, split_run
from samevoice.run.trials import describe_drawn, named_lists, usable_trials, with_corpus_ids
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.steps.prepare import counts, describe, without_rejected
from samevoice.trials import Trials, read_trials, write_trials

logger = logging.getLogger(__name__)

DRAWN = "drawn"


def check_prepared(experiment: Experiment, data: RunData) -> None:
    problem = f"{data.folder.data} was prepared with other settings"
    refuse_stale(data.settings, _data_settings(experiment), problem, "Start from --stage prepare.")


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
    folder, packed_folder = RunFolder(experiment.folder), experiment.packed_folder
    before, begun = _begun(experiment) if trained_on else (None, None)
    corpus = read_corpus(settings.corpus, experiment.data_folder, settings.languages)
    listed_sounds = augmentation_data.list_sounds(stages)
    paths = named_lists(settings.verification_file) or corpus.trial_lists
    lists = {name: read_trials(path).with_both_classes(path) for name, path in paths.items()}
    if before and before.list_names == [DRAWN] and not settings.verification_file:
        # A list without labels would leave the run without the error rates that it has.
        lists = {name: trials for name, trials in lists.items() if trials.labels is not None}
    in_corpus = {name: with_corpus_ids(lists[name], corpus.clips, paths[name]) for name in lists}
    listed = pl.concat(trials.ids for trials in in_corpus.values()) if lists else None
    clips = corpus.clips
    if settings.debug and len(clips) > debug.FEW_CLIPS:
        clips, lists, listed = debug.few_clips(clips), {}, None

    clips, left_out = split_run(clips, listed, settings, packed_folder / SPEECH, begun)
    limit, rejected = settings.max_rejected_share, folder.rejected
    clips = without_rejected(clips, rejected, limit)
    tables = {split: clips.filter(pl.col("split") == split).drop("reason") for split in SPLITS}
    tables["sounds"] = augmentation_data.pack_sounds(listed_sounds, packed_folder, rejected, limit)
    fingerprints = {
        "training clips": _stamp(tables["train"], "spk_id", "language"),
        "validation clips": _stamp(tables["valid"], "spk_id", "gender"),
        "augmentation sounds": _stamp(tables["sounds"], "kind"),
    }
    problem = f"The data has changed since training began in {experiment.folder}"
    cure = "Restore it, or choose another --output_folder."
    refuse_stale(trained_on or fingerprints, fingerprints, problem, cure)
    share = augmentation_data.codec_share(stages)
    tables["train"] = augmentation_data.with_coded_copies(tables["train"], share, packed_folder)

    usable = {
        name: usable_trials(name, lists[name], in_corpus[name], tables["test"], limit)
        for name in lists
    }
    drawn = {
        split: _kept_trials(before, split, tables[split])
        or draw_trials(tables[split], settings.split_seed)
        for split in (("valid",) if lists else ("valid", "test"))
        if split == "test" or not tables[split].is_empty()
    }
    usable = usable or {DRAWN: drawn["test"]}
    record = {
        "settings": _data_settings(experiment),
        "packed_folder": str(packed_folder.resolve()),
        "fingerprints": fingerprints,
        "counts": {split: counts(tables[split]) for split in SPLITS},
        "trials": {
            name: {"scored": len(t), "listed": len(lists.get(name, t))}
            for name, t in usable.items()
        },
        "drawn": {
            split: describe_drawn(trials, tables[split], SPLITS[split].lower())
            for split, trials in drawn.items()
        },
        "left_out": (before and before.record.get("left_out"))
        or _note_left_out(left_out, folder.left_out),
    }
    _write(RunData(folder, record), tables, usable, drawn.get("valid"))


def _begun(experiment: Experiment) -> tuple[RunData | None, pl.DataFrame | None]:
    """The stored data and its clips, unless they are lost or the settings ask for another split."""
    try:
        data = RunData.read(experiment.folder)
        clips = data.clips()
    except (UserError, FileNotFoundError):
        return None, None
    is_wanted = all(data.settings[key] == getattr(experiment.settings, key) for key in SPLIT_KEYS)
    return (data, clips) if is_wanted else (None, None)


def _kept_trials(before: RunData | None, split: str, clips: pl.DataFrame) -> Trials | None:
    """The trials once drawn on these clips, so that a run's error rates stay comparable."""
    labels = ["ID", "spk_id", "language", "gender"]
    if before is None or not before.table(split).select(labels).equals(clips.select(labels)):
        return None
    try:
        trials = before.validation_trials() if split == "valid" else before.test_trials(DRAWN)
    except (UserError, FileNotFoundError):
        return None
    if split == "test":
        count = before.record["trials"].get(DRAWN, {}).get("scored")
    else:
        count = before.record.get("drawn", {}).get(split, {}).get("trials", len(trials or ()))
    is_whole = trials and len(trials) == count and trials.ids.is_in(clips["ID"].implode()).all()
    return trials if is_whole else None


def _stamp(clips: pl.DataFrame, *labels: str) -> str:
    return f"{len(clips):,} clips ({content_fingerprint(clips, *labels)})"


def _note_left_out(left_out: pl.DataFrame, listing: Path) -> dict[str, int]:
    """List the clips that would have leaked, and count them by reason."""
    write_table(listing, left_out)
    reasons = dict(left_out["reason"].value_counts().sort("reason").iter_rows())
    for reason, count in reasons.items():
        logger.warning("%s clips are left out: %s. See %s.", f"{count:,}", reason, listing)
    return reasons


def _write(
    data: RunData, tables: dict[str, pl.DataFrame], lists: dict[str, Trials], valid: Trials | None
) -> None:
    folder, record = data.folder, data.record
    counted = {key: record[key] for key in ("fingerprints", "counts", "trials")}
    if (
        not is_fresh(folder.data_stamp, counted)
        or RunData.read(folder.root).settings != data.settings
    ):
        folder.metrics.unlink(missing_ok=True)
        folder.data_stamp.unlink(missing_ok=True)
    for name, table in tables.items():
        write_parquet(folder.table(name), table)
    for split, title in SPLITS.items():
        listed = tables[split].drop(*PLACE, *augmentation_data.CODED_PLACE, strict=False)
        write_manifest(folder.manifest(split), listed)
        logger.info("%s: %s.", title, describe(tables[split]))
    files = {folder.trials(name): trials for name, trials in lists.items()}
    if valid is not None:
        files[folder.valid_trials] = valid
    for path, trials in files.items():
        write_trials(path, trials.with_both_classes(f"With so few usable clips, {path.name}"))
    write_record(folder.data_stamp, record)
