"""From a corpus's tables to a study's lists, with just their clips decoded."""

import logging
from dataclasses import replace

import polars as pl

from samevoice.config.descriptions import arguments_of
from samevoice.config.settings import Settings
from samevoice.corpora import read_corpus
from samevoice.corpora.heard import Heard, heard_by
from samevoice.corpora.leaks import shares_audio, with_sure_checksums
from samevoice.errors import some_of
from samevoice.experiment.setup import Experiment
from samevoice.inference.loading import load_model
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.packing import PLACE, SPEECH, estimate_samples, pack
from samevoice.io.tables import write_table
from samevoice.manifest import COLUMNS, FURTHER_COLUMNS, write_manifest
from samevoice.report.chapters import Chapter, Note
from samevoice.report.text import number
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.steps.prepare import describe, without_rejected
from samevoice.study.design import Cell, Design, EvalSet
from samevoice.study.folder import StudyFolder
from samevoice.trials import write_trials

logger = logging.getLogger(__name__)

HUBERT_BASE_SIZE = 768
PARTS = {0: "D", 1: "D'"}
ABOUT_DATA = (
    "Genders are the shares of female / male / unknown speakers. No test speaker, no test audio "
    "and no speaker of two of these languages is in any training list. The more speakers the "
    "samplings share, the less the intervals say about other training speakers."
)


def list_clips(experiment: Experiment) -> pl.DataFrame:
    settings = experiment.settings
    clips = read_corpus(settings.corpus, experiment.data_folder, settings.languages).clips
    return clips.select(*COLUMNS, *FURTHER_COLUMNS)


def heard_at_the_start(settings: Settings) -> Heard:
    """The speakers whom `initial_model` was trained on."""
    if settings.initial_model is None or settings.speakers_are_new:
        return Heard()
    return heard_by(settings.initial_model, load_model(settings.initial_model).about)


def with_usable_clips(experiment: Experiment, clips: pl.DataFrame, design: Design) -> Design:
    """Decode the design's clips, and draw again without any that are unusable or leak a test."""
    settings, rejected = experiment.settings, list[pl.DataFrame]()
    speech, rules = experiment.packed_folder / SPEECH, design.rules
    at = StudyFolder(experiment.folder)
    while True:
        packed = pack(design.clips(), speech)
        unusable = packed.filter(pl.col("reason").is_not_null())
        tried = pl.concat([packed, *rejected])
        is_too_much = tried["reason"].count() > settings.max_rejected_share * len(tried)
        if unusable.is_empty() or is_too_much:
            without_rejected(tried, at.rejected, settings.max_rejected_share)
            leaking = _sharing_test_audio(design, with_sure_checksums(packed, speech))
            if not leaking:
                break
            rules = replace(rules, never_trained=rules.never_trained | leaking)
        rejected.append(unusable)
        clips = clips.join(unusable, "ID", "anti", maintain_order="left")
        design = Design.draw(clips, settings, bool(design.curve_sizes), rules)
    logger.info("The study uses %s.", describe(packed))

    def with_places(listed: pl.DataFrame) -> pl.DataFrame:
        return listed.select("ID").join(packed, "ID", maintain_order="left")

    test_sets = {name: with_places(listed) for name, listed in design.test_sets.items()}
    lists = {name: with_places(listed) for name, listed in design.lists.items()}
    return replace(design, test_sets=test_sets, lists=lists)


def _sharing_test_audio(design: Design, packed: pl.DataFrame) -> frozenset[str]:
    """Training speakers with a clip of a test set. Their other clips are that person's too."""
    is_tested = pl.col("ID").is_in(pl.concat(design.test_sets.values())["ID"].implode())
    trained = packed.filter(~is_tested)
    return frozenset(trained.filter(shares_audio(trained, packed.filter(is_tested)))["spk_id"])


def save_lists(design: Design, at: StudyFolder) -> None:
    write_manifest(at.manifest, design.clips().drop(*PLACE))
    part = (pl.col("position") // design.settings.n_clips).replace_strict(PARTS, default=None)
    lists = pl.concat(
        listed.with_row_index("position").with_columns(sampling=sampling, part=part)
        for (sampling, _), listed in design.lists.items()
    )
    columns = ("sampling", "language", "position", "part", "ID", "spk_id")
    write_table(at.training_lists, lists.select(columns))
    for language in design.settings.languages:
        trials = draw_trials(design.test_sets[EvalSet(language)], design.settings.split_seed)
        write_trials(at.trials(language), trials)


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


def data_chapter(design: Design) -> Chapter:
    """The report's table of who is trained on and who is tested."""
    settings, size = design.settings, design.settings.n_clips
    training = ["Speakers to train on", "In each 2N list", "Genders in D", "Genders in D'"]
    testing = ["Test speakers", "Genders tested", "Test clips"]
    rows = [["Language", *training, "Shared by two samplings", *testing]]
    for language, pool in design.population.pools.items():
        lists = [design.lists[sampling, language] for sampling in range(settings.samplings)]
        halves = (pl.concat(each.slice(start, size) for each in lists) for start in (0, size))
        speakers = [f"{len(pool.trainable):,}", f"{2 * size // settings.clips_per_speaker:,}"]
        overlap, test = number(design.overlap(language), ".0%"), _in_trials(design, language)
        tested = [
            f"{test['spk_id'].n_unique():,}",
            _genders(test.unique("spk_id")),
            f"{len(test):,}",
        ]
        rows.append([language, *speakers, *map(_genders, halves), overlap, *tested])
    return Chapter("Data", [rows, Note(ABOUT_DATA)], is_appendix=True)


def _in_trials(design: Design, language: str) -> pl.DataFrame:
    """Trials do without speakers of unknown gender where enough others remain."""
    clips = design.test_sets[EvalSet(language)]
    used = draw_trials(clips, design.settings.split_seed).compact().ids
    return clips.filter(pl.col("ID").is_in(used.implode()))


def _genders(rows: pl.DataFrame) -> str:
    counts = ((rows["gender"].fill_null("") == gender).sum() for gender in ("female", "male", ""))
    return " / ".join(f"{count / len(rows):.0%}" for count in counts)


def data_notes(design: Design, heard: Heard) -> list[str]:
    """Whom the draw left out, and what it could not rule out."""
    rules, notes = design.rules, []
    if count := len(rules.never_tested):
        notes.append(f"{count:,} speakers are not tested, as initial_model was trained on them.")
    if heard.unknown:
        notes.append("initial_model has no full list of its training speakers; some may be tested.")
    if count := len(rules.never_trained):
        notes.append(f"{count:,} speakers are not trained on, as they share audio with a test set.")
    tests = {name: _in_trials(design, name) for name in design.settings.languages}
    if unknown := [name for name, test in tests.items() if test["gender"].has_nulls()]:
        notes.append(
            f"Test speakers of unknown gender ({some_of(unknown, 10)}) meet impostors of either "
            "gender, which makes their trials easier."
        )
    if not rules.evens_genders:
        notes.append(
            "This study keeps the lists that it began with, in which D and D' can differ in "
            "gender. A new output folder draws them alike."
        )
    return notes
