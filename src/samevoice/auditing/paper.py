"""What a paper needs of an audit: counts, versions, the command and a paragraph of methods."""

import hashlib
import platform
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import polars as pl

from samevoice import __version__
from samevoice.auditing.data import MOST_CLIPS_OF_A_VOICE, Chosen
from samevoice.auditing.measures import MOST_POOLED, Design, Entry
from samevoice.auditing.options import Options
from samevoice.report.chapters import Chapter, Code, Note, Part, Subheading
from samevoice.scoring.bootstrap import REPLICATES

LIBRARIES = ("numpy", "scipy", "av", "silero-vad", "onnxruntime", "torch", "transformers")


def describe_data(clips: pl.DataFrame, design: Design, chosen: Chosen) -> Entry:
    labels = clips.select("ID", "spk_id", "language", "gender").write_csv()
    languages = clips.drop_nulls("language").group_by("language")
    counts = languages.agg(speakers=pl.col("spk_id").n_unique(), clips=pl.len()).sort("language")
    return {
        "clips": len(clips),
        "speakers": clips["spk_id"].n_unique(),
        "speakers_of_unknown_gender": clips.unique("spk_id")["gender"].null_count(),
        "bilingual_speakers": design.pooled.speakers.count if design.pooled else 0,
        "languages": {row.pop("language"): row for row in counts.to_dicts()},
        "trial_list": chosen.list_name,
        "trials": len(design.trials),
        "bilingual_trials": len(design.pooled.trials) if design.pooled else 0,
        "fingerprint": hashlib.sha256(labels.encode()).hexdigest()[:20],
        "notes": chosen.notes,
    }


def versions() -> dict[str, str]:
    ours = {"samevoice": __version__, "python": platform.python_version()}
    return ours | {library: version(library) for library in LIBRARIES}


def command_line(models: Sequence[str], data: Path | None, out: Path, options: Options) -> str:
    words = ["samevoice", "audit", *models]
    given = {key: value for key, value in asdict(options).items() if value != getattr(Options, key)}
    for key, value in {"data_folder": data, **given, "out": out}.items():
        if value is True:
            words.append(f"--{key}")
        elif value:
            words += [f"--{key}", ",".join(value) if isinstance(value, tuple) else str(value)]
    return shlex.join(words)


def paper_chapter(result: Entry) -> Chapter:
    data = result["data"]
    languages = [["Language", "Speakers", "Clips"]] + [
        [name, f"{counts['speakers']:,}", f"{counts['clips']:,}"]
        for name, counts in data["languages"].items()
    ]
    languages.append(["All", f"{data['speakers']:,}", f"{data['clips']:,}"])
    fingerprints = [["Input", "Embedding size", "Fingerprint"]]
    fingerprints += ([m["name"], str(m["size"]), m["fingerprint"]] for m in result["models"])
    fingerprints.append(["The clips' ids and labels", "", data["fingerprint"]])
    parts: list[Part] = [Subheading("Methods"), _methods(result), Subheading("Counts"), languages]
    parts += map(Note, data["notes"])
    parts += [Subheading("To repeat it"), Code(result["command"]), fingerprints]
    parts.append(Note(", ".join(f"{name} {number}" for name, number in result["versions"].items())))
    parts.append("Each table above is beside this page as CSV and LaTeX, and the figure as PDF.")
    return Chapter("For a paper", parts, is_appendix=True)


def _methods(result: Entry) -> str:
    data = result["data"]
    source = f"the list {data['trial_list']}"
    if data["trial_list"] == "drawn":
        source = "drawn trials, whose non-targets match in language and, where known, in gender"
    text = (
        f"We evaluated with samevoice {result['versions']['samevoice']} on {data['clips']:,} clips "
        f"of {data['speakers']:,} speakers. Overall error rates are of cosine scores on {source} "
        f"({data['trials']:,} trials)."
    )
    if data["bilingual_speakers"]:
        text += (
            f" For the {data['bilingual_speakers']:,} speakers with two or more languages, we "
            f"scored {data['bilingual_trials']:,} pairs of clips, of any gender: all pairs of up "
            f"to {MOST_CLIPS_OF_A_VOICE} clips a speaker and language, sampled evenly where a kind "
            f"has over {MOST_POOLED:,}. Within a language, both target and non-target trials "
            "share a language; across languages, neither does. The adapted back end was chosen "
            "among mean subtraction, projection, shrunk within-class covariance normalisation and "
            "PLDA by inner cross-validation, and every trial was scored by one that had been "
            "fitted and chosen without either of its speakers."
        )
    return (
        f"{text} Intervals are the middle 95% of {REPLICATES:,} resamplings of the speakers, "
        "paired for differences, and are not corrected for the number of comparisons."
    )
