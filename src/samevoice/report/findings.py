"""A study's results in plain sentences, including what is not significant."""

from typing import Any

from samevoice.errors import some_of
from samevoice.report.text import DIAGNOSTICS, number, with_interval
from samevoice.scoring.bootstrap import excludes_zero

Entry = dict[str, Any]
SIGNIFICANCE = 0.05


def about_interval(interval: Entry, n_clips: int | None) -> list[str]:
    chosen = interval["n_clips"]
    if chosen is None:
        return [
            f"No doubling from {interval['sizes'][0]:,} to {interval['sizes'][-1]:,} clips gives a "
            "clear gain in most languages, so no N is advised. Try other sizes or more samplings."
        ]
    used = "as in this study" if chosen == n_clips else f"while this study has N = {n_clips:,}"
    return [
        f"Learning curves climb most clearly from N = {chosen:,} to {2 * chosen:,} clips, {used}."
    ]


def about_cltm(cltm: Entry) -> list[str]:
    languages, unreliable = cltm["languages"], cltm["unreliable_rows"]
    sentences = []
    if unreliable:
        sentences.append(
            f"The matrix is unreliable for {some_of(unreliable, 10)}: doubling "
            "a target's own data gives no clear gain to compare donors with."
        )
    cells = {
        f"{donor} for {target} ({cltm['matrix'][i][j]:.2f})": (
            cltm["lower"][i][j],
            cltm["upper"][i][j],
        )
        for i, target in enumerate(languages)
        for j, donor in enumerate(languages)
        if i != j and target not in unreliable
    }
    verdicts = {
        "Donors that clearly help": [name for name, (low, _) in cells.items() if low > 0],
        "Donors that clearly harm": [name for name, (_, high) in cells.items() if high < 0],
        "Donors clearly worth less than the target's own data": [
            name for name, (_, high) in cells.items() if high < 1
        ],
        "No clear help or harm": [name for name, (low, high) in cells.items() if low <= 0 <= high],
    }
    sentences += [
        f"{verdict}: {some_of(names, 8)}." for verdict, names in verdicts.items() if names
    ]
    if cells and all(low <= 1 <= high for low, high in cells.values()):
        sentences.append("No donor differs significantly from the target's own data.")
    return sentences


def about_pair(
    pivot: str, language: str, bilingual: Entry | None, shift: Entry | None
) -> list[str]:
    parts = []
    if bilingual:
        parts.append(_degradation(bilingual))
    if shift:
        parts.append(_shift(shift))
    sentences = [f"{pivot} and {language}: {' '.join(parts)}"]
    if bilingual and "cltm" in bilingual:
        sentences.append(f"{pivot} and {language}: {_fixed_speakers(bilingual['cltm']['change'])}")
    if bilingual:
        sentences.append(f"{pivot} and {language}: {_compensation(bilingual['compensation'])}")
    return sentences


def _degradation(bilingual: Entry) -> str:
    loss = bilingual["degradation"]
    bounds = loss["eer_change_interval"]
    verdict = "is not significant"
    if excludes_zero(bounds):
        verdict = "is a significant " + ("loss" if loss["eer_change"] > 0 else "gain")
    return (
        f"For the same {bilingual['speakers']} speakers, EER is {loss['same_language_eer']:.1%} "
        f"within a language and {loss['cross_language_eer']:.1%} across the two. The change, "
        f"{with_interval(loss['eer_change'], bounds, '+.1%')}, {verdict}."
    )


def _shift(shift: Entry) -> str:
    size = (
        f"Speakers' centroids move by {shift['magnitude']:.3f}, against a noise floor of "
        f"{shift['noise_floor']:.3f}"
    )
    test = f"(consistency {shift['consistency']:.2f}, p = {shift['p_value']:.2g})"
    if shift["p_value"] < SIGNIFICANCE:
        return f"{size}, in a shared direction {test}, which points to the language."
    sentence = f"{size}, in no shared direction {test}, so no effect of language is shown."
    if excludes_zero(shift["eer_change_interval"]) and shift["eer_change"] > 0:
        sentence += (
            " The loss across languages may come from other microphones or sittings, or from an"
            " effect of language that differs from speaker to speaker."
        )
    return sentence


def _fixed_speakers(changes: Entry) -> str:
    if any(change["interval"] is None for change in changes.values()):
        return "A self-gain is unclear, so the standard and bilingual matrices cannot be compared."
    moved = [
        f"{DIAGNOSTICS[name]} by {with_interval(change['value'], change['interval'], '+.2f')}"
        for name, change in changes.items()
        if excludes_zero(change["interval"])
    ]
    start = "Testing the same speakers in both languages changes"
    return f"{start} {' and '.join(moved) or 'no diagnostic of the transfer matrix significantly'}."


def _compensation(steps: Entry) -> str:
    before, after = steps["cosine"]["all"], list(steps.values())[-1]["all"]
    verdict = "significant" if excludes_zero(after["eer_change_interval"]) else "not significant"
    return (
        f"On held-out speakers, projection and language-aware calibration take the EER of all "
        f"trials from {before['eer']:.1%} to {after['eer']:.1%} ({verdict}), and minDCF from "
        f"{number(before['min_dcf'])} to {number(after['min_dcf'])}."
    )
