"""An audit's answer in three sentences and one figure."""

import numpy as np
from matplotlib.figure import Figure

from samevoice.auditing.measures import Entry
from samevoice.crosslingual.control import CONTROLS
from samevoice.report.page import COLOURS, styled
from samevoice.report.text import TOO_FEW
from samevoice.report.uncertainty import points_of, with_its_interval
from samevoice.scoring.bootstrap import excludes_zero

# Each bar's part of a model's entry, its key there, and its colour.
BARS = {
    "Within a language": ("languages", "eer_within", COLOURS[0]),
    "Across languages": ("languages", "eer_across", COLOURS[1]),
    "Across, adapted": ("adapted", "eer_across", COLOURS[2]),
}
OVERALL_BAR = {"All trials": ("overall", "eer", COLOURS[0])}


def three_sentences(models: list[Entry]) -> list[str]:
    """They speak of the model with the lowest overall EER. The figure shows them all."""
    best = min(models, key=lambda model: model["overall"]["eer"])
    overall = best["overall"]
    rank = f", the lowest of these {len(models)} models" if len(models) > 1 else ""
    first = (
        f"{best['name']} has an equal error rate of {with_its_interval(overall, 'eer', '.1%')} on "
        f"these {overall['speakers']:,} speakers{rank}."
    )
    if best["languages"] is None:
        return [
            first,
            "What a change of language costs is not measured, for lack of bilingual speakers.",
            "For that, and for an adapted back end, bring speakers who recorded in two languages.",
        ]
    return [first, _cost(best["languages"]), _remedy(best["languages"], best["adapted"])]


def _cost(languages: Entry) -> str:
    who = f"For the {languages['speakers']:,} who recorded in several languages"
    if languages["change"] is None:
        return f"{who}, the clips are {TOO_FEW} what a change of language costs."
    bounds, change = languages["change_interval"], points_of("change")(languages)
    rates = (
        f"{who}, its EER is {languages['eer_within']:.1%} within a language and "
        f"{languages['eer_across']:.1%} across languages"
    )
    if bounds is None:
        return f"{rates}, a change of {change}."
    if not excludes_zero(bounds):
        return f"{rates}, a change of {change} that may be chance."
    if not _agrees(languages["matched_change_interval"], languages):
        return f"{rates}, a change of {change} that may come from who speaks which languages."
    return f"{rates}, a significant change of {change} {_attribution(languages)}."


def _agrees(bounds: list[float] | None, languages: Entry) -> bool:
    """Whether another interval excludes 0, on the same side as the change."""
    return bounds is not None and all(bound * languages["change"] > 0 for bound in bounds)


def _attribution(languages: Entry) -> str:
    """No more than the design shows: only a control can rule out the words or the sitting."""
    ruled_out = [
        CONTROLS[column]
        for column, control in languages["controls"].items()
        if control and _agrees(control["change_interval"], languages)
    ]
    left = [name for name in CONTROLS.values() if name not in ruled_out]
    if not ruled_out:
        return (
            "between the sets of recordings, which may also differ in words, sitting or microphone"
        )
    beyond = f"that a change of {' or of '.join(ruled_out)} alone does not explain"
    return f"{beyond}, though the {left[0]} may play a part" if left else beyond


def _remedy(languages: Entry, adapted: Entry) -> str:
    if adapted["gain"] is None:
        return f"The speakers are {TOO_FEW} whether an adapted back end helps."
    moved = (
        f"A back end adapted on other speakers of this corpus takes the EER across languages to "
        f"{adapted['eer_across']:.1%}"
    )
    bounds = adapted["gain_interval"]
    if adapted["gain"] == 0:
        return "No adapted back end did better than plain cosine on other speakers, so keep cosine."
    if bounds is None:
        return f"{moved}, but the speakers are {TOO_FEW} whether it helps."
    if bounds[0] <= 0:
        return f"{moved}, which is {'worse' if bounds[1] < 0 else 'not clearly better'}."
    share = f"{moved}, {adapted['gain'] / languages['eer_across']:.0%} lower"
    if adapted["gain_to_corpus"] is None:
        return f"{share}."
    corpus, language = (100 * adapted[f"gain_to_{part}"] for part in ("corpus", "language"))
    return (
        f"{share}: {corpus:.1f} points of that are also gained within a language, and "
        f"{language:.1f} narrow the gap."
    )


@styled()
def eer_bars(models: list[Entry]) -> Figure:
    first = models[0]
    bars = {
        title: (part, key, colour)
        for title, (part, key, colour) in BARS.items()
        if first[part] and first[part][key] is not None
    }
    bars = bars or OVERALL_BAR
    figure = Figure((7.5, 1.1 + 0.27 * len(models) * (len(bars) + 1)))
    axes, places = figure.subplots(), np.arange(len(models)) * (len(bars) + 1.0)
    for offset, (title, (part, key, colour)) in enumerate(bars.items()):
        rates = [100 * model[part][key] for model in models]
        axes.barh(places + offset, rates, 0.85, color=colour, label=title)
        for place, rate, model in zip(places + offset, rates, models, strict=True):
            ends = [100 * end for end in model[part][f"{key}_interval"] or ()]
            axes.plot(ends, [place] * len(ends), color="#333333", linewidth=1, marker="|")
            beside = {"xytext": (5, 0), "textcoords": "offset points", "va": "center"}
            axes.annotate(f"{rate:.1f}", (max([rate, *ends]), place), **beside)  # type: ignore[arg-type]
    axes.set_yticks(places + (len(bars) - 1) / 2, [model["name"] for model in models])
    axes.set_xlabel("Equal error rate (%), with 95% intervals over speakers")
    axes.tick_params(axis="y", length=0)
    axes.margins(x=0.08)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(bars))
    return figure
