"""A study's results in plain sentences, including what is not significant."""

from itertools import permutations

from samevoice.errors import some_of
from samevoice.report.text import DIAGNOSTICS, Entry, number, with_interval
from samevoice.scoring.bootstrap import excludes_zero

SIGNIFICANCE = 0.05


def about_interval(interval: Entry, n_clips: int | None) -> list[str]:
    chosen = interval["n_clips"]
    if chosen is None:
        return [
            f"No doubling from {interval['sizes'][0]:,} to {interval['sizes'][-1]:,} clips gives a "
            "clear gain in most languages, so no N is advised. Try other sizes or more samplings."
        ]
    used = "as in this study" if chosen == n_clips else f"while this study has N = {n_clips:,}"
    return [f"Learning curves climb most clearly from N = {chosen:,} to {2 * chosen:,}, {used}."]


def about_cltm(cltm: Entry) -> list[str]:
    languages, unreliable = cltm["languages"], cltm["unreliable_rows"]
    sentences = []
    if unreliable:
        sentences.append(
            f"The matrix is unreliable for {some_of(unreliable, 10)}: doubling "
            "a target's own data gives no clear gain to compare donors with."
        )
    cells = {}
    for (i, target), (j, donor) in permutations(enumerate(languages), 2):
        if target not in unreliable:
            name = f"{donor} for {target} ({cltm['matrix'][i][j]:.2f})"
            cells[name] = cltm["lower"][i][j], cltm["upper"][i][j]
    verdicts = {
        "Donors that clearly help": [name for name, (low, _) in cells.items() if low > 0],
        "Donors that clearly harm": [name for name, (_, high) in cells.items() if high < 0],
        "Donors clearly worth less than the target's own data": [
            name for name, (_, high) in cells.items() if high < 1
        ],
        "No clear help or harm": [name for name, (low, high) in cells.items() if low <= 0 <= high],
    }
    sentences += (f"{verdict}: {some_of(each, 8)}." for verdict, each in verdicts.items() if each)
    if cells and all(low <= 1 <= high for low, high in cells.values()):
        sentences.append("No donor differs significantly from the target's own data.")
    return sentences


def about_pair(
    pivot: str, language: str, bilingual: Entry | None, shift: Entry | None
) -> list[str]:
    measured = [_degradation(bilingual)] if bilingual else []
    measured += [_shift(shift)] if shift else []
    sentences = [" ".join(measured)]
    if bilingual and "cltm" in bilingual:
        sentences.append(_fixed_speakers(bilingual["cltm"]["change"]))
    if bilingual:
        sentences.append(_compensation(bilingual["compensation"]))
    return [f"{pivot} and {language}: {sentence}" for sentence in sentences]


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
