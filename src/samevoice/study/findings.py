"""A study's results in plain sentences, including what is not significant."""

from itertools import permutations

from samevoice.crosslingual.shift import lowest_p_value
from samevoice.errors import some_of
from samevoice.report.text import DIAGNOSTICS, TOO_FEW, Entry, in_points, number, with_interval
from samevoice.scoring.bootstrap import excludes_zero

SIGNIFICANCE = 0.05
ONE_SAMPLING = f"one sampling is {TOO_FEW}"
REMEDIES = {"projection": "projection", "language_calibration": "language-aware calibration"}


def are_too_few(speakers: int) -> bool:
    """Whether even a change in every one of them, all in one direction, could be chance."""
    return lowest_p_value(speakers) >= SIGNIFICANCE


def change_in_eer(entry: Entry, speakers: int) -> str:
    return in_points(entry["eer_change"], _bounds_of_change(entry, speakers))


def p_value(shift: Entry) -> str:
    return TOO_FEW if are_too_few(shift["speakers"]) else f"p = {shift['p_value']:.2g}"


def why_unreliable(cltm: Entry) -> str:
    return ONE_SAMPLING if cltm["samplings"] < 2 else "no clear self-gain"


def _bounds_of_change(entry: Entry, speakers: int) -> list[float] | None:
    return None if are_too_few(speakers) else entry["eer_change_interval"]


def about_interval(interval: Entry, n_clips: int | None) -> list[str]:
    chosen = interval["n_clips"]
    if interval["samplings"] < 2:
        return [f"No N is advised: {ONE_SAMPLING} where the learning curves climb."]
    if chosen is None:
        return [
            f"No doubling from {interval['sizes'][0]:,} to {interval['sizes'][-1]:,} clips gives a "
            "clear gain in most languages, so no N is advised. Try other sizes or more samplings."
        ]
    used = "as in this study" if chosen == n_clips else f"while this study has N = {n_clips:,}"
    return [f"Learning curves climb most clearly from N = {chosen:,} to {2 * chosen:,}, {used}."]


def about_cltm(cltm: Entry) -> list[str]:
    languages, unreliable = cltm["languages"], cltm["unreliable_rows"]
    if cltm["samplings"] < 2:
        return [f"The matrix has no intervals: {ONE_SAMPLING} whether any donor helps or harms."]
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
        sentences.append(_fixed_speakers(bilingual["cltm"]))
    if bilingual:
        sentences.append(_compensation(bilingual["compensation"], bilingual["speakers"]))
    return [f"{pivot} and {language}: {sentence}" for sentence in sentences]


def _verdict(entry: Entry, speakers: int) -> str:
    bounds, change = _bounds_of_change(entry, speakers), change_in_eer(entry, speakers)
    if bounds is None:
        return f"The change is {change}."
    if not excludes_zero(bounds):
        return f"The change, {change}, is not significant."
    return f"The change, {change}, is a significant {'loss' if bounds[0] > 0 else 'gain'}."


def _degradation(bilingual: Entry) -> str:
    loss, speakers = bilingual["degradation"], bilingual["speakers"]
    return (
        f"For the same {speakers} speakers, EER is {loss['same_language_eer']:.1%} within a "
        f"language and {loss['cross_language_eer']:.1%} across the two. {_verdict(loss, speakers)}"
    )


def _shift(shift: Entry) -> str:
    size = (
        f"Speakers' centroids move by {shift['magnitude']:.3f}, against a noise floor of "
        f"{shift['noise_floor']:.3f}"
    )
    if are_too_few(shift["speakers"]):
        return f"{size}. {shift['speakers']} speakers are {TOO_FEW} whether they share a direction."
    test = f"(consistency {shift['consistency']:.2f}, {p_value(shift)})"
    if shift["p_value"] < SIGNIFICANCE:
        return (
            f"{size}, in a shared direction {test} between the two sets of recordings. The cause "
            "may be the language, or whatever changes with it, such as the words or the sitting."
        )
    sentence = f"{size}. No shared direction is shown {test}."
    if excludes_zero(shift["eer_change_interval"]) and shift["eer_change"] > 0:
        sentence += (
            " The loss across languages may come from other microphones or sittings, or from an"
            " effect of language that differs from speaker to speaker."
        )
    return sentence


def _fixed_speakers(both: Entry) -> str:
    changes = both["change"]
    if both["standard"]["samplings"] < 2:
        return f"Between the standard and the bilingual matrix, {ONE_SAMPLING} any difference."
    if any(change["interval"] is None for change in changes.values()):
        return "A self-gain is unclear, so the standard and bilingual matrices cannot be compared."
    moved = [
        f"{DIAGNOSTICS[name]} by {with_interval(change['value'], change['interval'], '+.2f')}"
        for name, change in changes.items()
        if excludes_zero(change["interval"])
    ]
    start = "Testing the same speakers in both languages changes"
    return f"{start} {' and '.join(moved) or 'no diagnostic of the transfer matrix significantly'}."


def _compensation(steps: Entry, speakers: int) -> str:
    before, after = steps["cosine"]["all"], list(steps.values())[-1]["all"]
    acting = [name for step, name in REMEDIES.items() if steps[step]["all"]["changes_scores"]]
    sentences = []
    if "projection" not in acting:
        cause = f"the speakers are {TOO_FEW}" if are_too_few(speakers) else "none was clear"
        sentences.append(f"Projection removed no direction, since {cause}.")
    if acting:
        sentences.append(
            f"On held-out speakers, with {' and '.join(acting)}, the EER of all trials goes from "
            f"{before['eer']:.1%} to {after['eer']:.1%}, and minDCF from "
            f"{number(before['min_dcf'])} to {number(after['min_dcf'])}."
        )
        sentences.append(_verdict(after, speakers))
    return " ".join(sentences)
