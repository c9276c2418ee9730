"""A plan in plain words: what to set, what it costs, and what the corpus allows."""

import numpy as np

from samevoice.crosslingual.cltm import Gains
from samevoice.crosslingual.run_plan import (
    PUBLISHED_RUNS,
    PUBLISHED_SAMPLINGS,
    PUBLISHED_SEEDS,
    RunPlan,
)
from samevoice.crosslingual.uncertainty import plain
from samevoice.errors import some_of
from samevoice.report.chapters import Chapter, Note, Part, Subheading
from samevoice.report.text import Entry, Table, number
from samevoice.study.design import Design

PUBLISHED = f"the published {PUBLISHED_SAMPLINGS} samplings x {PUBLISHED_SEEDS} seeds"
# Below this share, a small error in it moves the plan by many runs.
LOW_SHARE = 0.35
ABOUT_WIDTHS = (
    "A width runs from end to end of a raw gain's 95% interval, in AUC, and is the root mean "
    "square over the matrix: noisier languages get wider intervals. It is estimated from the "
    "pilot, so the study's own comes out somewhat wider about as often as narrower."
)


def plan_entry(plan: RunPlan, pilot: Gains, design: Design) -> Entry:
    """The content of `plan.json`."""
    settings, variance = design.settings, pilot.variance
    in_a_list = 2 * settings.n_clips // settings.clips_per_speaker
    corpus = {
        language: {
            "disjoint_samplings": len(pool.trainable) // in_a_list,
            "overlap": design.overlap(language),
        }
        for language, pool in design.population.pools.items()
    }
    return {
        "samplings": plan.samplings,
        "seeds": 1,
        "requested_width": plan.width,
        "expected_width": variance.width(plan.samplings),
        "published_width": plain(variance.width(PUBLISHED_SAMPLINGS, PUBLISHED_SEEDS)),
        "sampling_share": plain(variance.sampling_share),
        "median_self_gain": float(np.median(pilot.self_gains.mean(axis=0))),
        "runs": plan.runs,
        "pilot_runs": pilot.runs,
        "models_in_a_run": len(design.matrix_cells(settings.languages, [(0, 0)])),
        "languages": corpus,
    }


def plan_chapter(plan: Entry) -> Chapter:
    findings = [_what_to_set(plan), _cost(plan), *_split(plan), *_limits(plan)]
    parts: list[Part] = [_designs(plan), Note(ABOUT_WIDTHS)]
    parts += [Subheading("Training speakers"), _corpus(plan)]
    return Chapter("Plan", parts, plan, findings)


def _what_to_set(plan: Entry) -> str:
    is_published = plan["requested_width"] == plan["published_width"]
    goal = f"as narrow as {PUBLISHED} would give" if is_published else "as narrow as requested"
    return (
        f"Set `samplings: {plan['samplings']}` and `seeds: 1`. A typical gain's interval should "
        f"then be {plan['expected_width']:.2g} of AUC wide, {goal}."
    )


def _cost(plan: Entry) -> str:
    runs, models = plan["runs"], plan["models_in_a_run"]
    left = runs - plan["pilot_runs"]
    rest = f"{left * models:,} models remain beyond it" if left else "it is already enough"
    return (
        f"That is {runs:,} runs of {models:,} models, {runs / PUBLISHED_RUNS:.0%} of the published "
        f"design's {PUBLISHED_RUNS}. The pilot's {plan['pilot_runs']} are included, and {rest}."
    )


def _split(plan: Entry) -> list[str]:
    if (share := plan["sampling_share"]) is None:
        return []
    sentences = [
        f"About {share:.0%} of a gain's variance lies between samplings, and {1 - share:.0%} "
        "between the seeds of one. A new sampling averages both, and a second seed only the latter."
    ]
    if share < LOW_SHARE:
        sentences.append(
            "With so little between samplings the plan is rough: its intervals may come out half "
            "as wide again as the published design's."
        )
    return sentences


def _limits(plan: Entry) -> list[str]:
    sentences = []
    if plan["median_self_gain"] < plan["expected_width"]:
        sentences.append(
            f"The pilot's median self-gain, {plan['median_self_gain']:+.2g}, is below that width. "
            "The matrix divides by it, so expect unreliable rows, and check N with `interval`."
        )
    short = [
        f"{language} {each['disjoint_samplings']} (two share {each['overlap']:.0%})"
        for language, each in plan["languages"].items()
        if each["disjoint_samplings"] < plan["samplings"]
    ]
    if short:
        sentences.append(
            f"The corpus cannot give {plan['samplings']} samplings without shared speakers; it has "
            f"room for: {some_of(short, 10)}. The intervals still hold for this corpus's speakers, "
            "but more samplings say no more about others."
        )
    return sentences


def _designs(plan: Entry) -> Table:
    designs = {
        "Planned": (plan["samplings"], 1, plan["runs"], plan["expected_width"]),
        "Published": (
            PUBLISHED_SAMPLINGS,
            PUBLISHED_SEEDS,
            PUBLISHED_RUNS,
            plan["published_width"],
        ),
    }
    rows = [["Design", "Samplings", "Seeds", "Runs", "Models", "Width"]]
    for name, (samplings, seeds, runs, width) in designs.items():
        counts = (samplings, seeds, runs, runs * plan["models_in_a_run"])
        rows.append([name, *(f"{count:,}" for count in counts), number(width, ".2g")])
    return rows


def _corpus(plan: Entry) -> Table:
    return [["Language", "Samplings that could share no speaker", "Shared by two samplings"]] + [
        [language, f"{each['disjoint_samplings']:,}", number(each["overlap"], ".0%")]
        for language, each in plan["languages"].items()
    ]
