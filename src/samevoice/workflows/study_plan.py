"""From a corpus's tables to a study's lists, with just their clips decoded."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from samevoice.audio import SAMPLE_RATE
from samevoice.corpora import read_corpus
from samevoice.crosslingual.design import Cell, Design, EvalSet
from samevoice.descriptions import arguments_of
from samevoice.draws import draw_trials
from samevoice.manifest import COLUMNS, FURTHER_COLUMNS, write_manifest
from samevoice.packing import PLACE, estimate_samples, pack
from samevoice.report.text import number
from samevoice.storage import safe_name
from samevoice.tables import write_table
from samevoice.trials import write_trials
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.prepare import describe, without_rejected

logger = logging.getLogger(__name__)

HUBERT_BASE_SIZE = 768
PARTS = {0: "D", 1: "D'"}


def list_clips(experiment: Experiment) -> pl.DataFrame:
    settings = experiment.settings
    clips = read_corpus(settings.corpus, experiment.data_folder, settings.languages).clips
    return clips.select(*COLUMNS, *FURTHER_COLUMNS)


def with_usable_clips(experiment: Experiment, clips: pl.DataFrame, design: Design) -> Design:
    """Decode the design's clips, drawing again without any that turn out to be unusable."""
    settings, rejected = experiment.settings, list[pl.DataFrame]()
    while True:
        packed = pack(design.clips(), experiment.packed_folder / "speech")
        unusable = packed.filter(pl.col("reason").is_not_null())
        tried = pl.concat([packed, *rejected])
        is_too_much = tried["reason"].count() > settings.max_rejected_share * len(tried)
        if unusable.is_empty() or is_too_much:
            without_rejected(tried, experiment.folder / "rejected.csv", settings.max_rejected_share)
            break
        rejected.append(unusable)
        clips = clips.join(unusable, "ID", "anti", maintain_order="left")
        design = Design.draw(clips, settings, bool(design.curve_sizes))
    logger.info("The study uses %s.", describe(packed))

    def with_places(listed: pl.DataFrame) -> pl.DataFrame:
        return listed.select("ID").join(packed, "ID", maintain_order="left")

    test_sets = {name: with_places(listed) for name, listed in design.test_sets.items()}
    lists = {name: with_places(listed) for name, listed in design.lists.items()}
    return replace(design, test_sets=test_sets, lists=lists)


def save_lists(design: Design, folder: Path) -> None:
    write_manifest(folder / "manifest.csv", design.clips().drop(*PLACE))
    part = (pl.col("position") // design.settings.n_clips).replace_strict(PARTS, default=None)
    lists = pl.concat(
        listed.with_row_index("position").with_columns(sampling=sampling, part=part)
        for (sampling, _), listed in design.lists.items()
    )
    columns = ("sampling", "language", "position", "part", "ID", "spk_id")
    write_table(folder / "training.csv", lists.select(columns))
    for language in design.settings.languages:
        trials = draw_trials(design.test_sets[EvalSet(language)], design.settings.split_seed)
        write_trials(folder / f"trials-{safe_name(language)}.txt", trials)


def dry_run_summary(design: Design, cells: list[Cell]) -> str:
    settings, clips = design.settings, design.clips()
    hours = estimate_samples(clips) / SAMPLE_RATE / 3600
    trained = sum(cell.size * len(cell.languages) for cell in cells) * settings.number_of_epochs
    embedded = sum(len(design.test_sets[test]) for cell in cells for test in design.tests_of(cell))
    size = arguments_of(settings.embedding_model).get("lin_neurons", HUBERT_BASE_SIZE)
    audio_gb, embeddings_gb = hours * 3600 * SAMPLE_RATE * 2 / 1e9, embedded * size * 4 / 1e9
    pairs = ", ".join(f"{design.pivot}-{pair}" for pair in design.pairs) or "none"
    return (
        f"{len(cells):,} cells: {trained:,} training examples and {embedded:,} embeddings.\n"
        f"Audio to decode: {len(clips):,} clips, about {hours:,.1f} hours.\n"
        f"Disk: about {audio_gb + embeddings_gb:,.2f} GB ({audio_gb:,.2f} of audio, and "
        f"{embeddings_gb:,.2f} of embeddings if their size is {size}).\n"
        f"Bilingual pairs: {pairs}."
    )


def data_rows(design: Design) -> list[list[str]]:
    """The report's table of who is trained on and who is tested."""
    settings, size = design.settings, 2 * design.settings.n_clips
    training = ["Speakers to train on", "In each 2N list", "Female", "Male"]
    rows = [["Language", *training, "Shared by two samplings", "Test speakers", "Test clips"]]
    for language, pool in design.population.pools.items():
        lists = pl.concat(design.lists[each, language][:size] for each in range(settings.samplings))
        genders = [len(lists.filter(gender=gender)) / len(lists) for gender in ("female", "male")]
        shares = [number(share, ".0%") for share in (*genders, design.overlap(language))]
        test = design.test_sets[EvalSet(language)]
        speakers = [f"{len(pool.trainable):,}", f"{size // settings.clips_per_speaker:,}"]
        tested = [f"{test['spk_id'].n_unique():,}", f"{len(test):,}"]
        rows.append([language, *speakers, *shares, *tested])
    return rows
