"""An audit's report: the answer, then a table for each question."""

from pathlib import Path

from samevoice.auditing import folder
from samevoice.auditing.answer import eer_bars, three_sentences
from samevoice.auditing.measures import Entry
from samevoice.auditing.options import Options
from samevoice.auditing.paper import paper_chapter
from samevoice.crosslingual.control import CONTROLS
from samevoice.errors import some_of
from samevoice.report.chapters import Chapter, Picture, Report
from samevoice.report.groups import GROUP_COLUMNS, ONE_THRESHOLD, group_records
from samevoice.report.records import records_chapter
from samevoice.report.text import TOO_FEW, Columns, number
from samevoice.report.uncertainty import points_of, rate_of, with_its_interval

MODEL: Columns = {"Model": lambda row: row["model"]}
CONTRAST: Columns = {
    "Within": rate_of("eer_within"),
    "Across": rate_of("eer_across"),
    "Change": points_of("change"),
}
CONFOUNDED = "Words, sitting and microphone may change with the language."


def publish(result: Entry, out: Path, options: Options) -> None:
    models = result["models"]
    figure = Picture(folder.FIGURE, eer_bars(models), "Equal error rates of each model")
    chapters = {"answer": Chapter("", [figure], findings=three_sentences(models))}
    chapters["summary"] = _summary(models, result["data"], options.p_target)
    if models[0]["languages"] is not None:
        chapters["kinds"] = _kinds(models)
        if models[0]["languages"]["at_within_threshold"]:
            chapters["threshold"] = _threshold(models)
        chapters["controls"] = _controls(models)
        chapters |= {"pairs": _pairs(models), "adaptation": _adaptation(models)}
    if any(group_records(models[0]["groups"])):
        chapters["groups"] = _groups(models)
    if result["differences"]:
        chapters["differences"] = _differences(result["differences"])
    chapters["paper"] = paper_chapter(result)
    subject = models[0]["name"] if len(models) == 1 else f"{len(models)} models"
    report = Report(f"Audit of {subject}", chapters, is_synthetic=options.synthetic_data)
    report.publish(out, folder.PAGE)


def _records(models: list[Entry], part: str) -> list[Entry]:
    return [{"model": model["name"]} | model[part] for model in models]


def _summary(models: list[Entry], data: Entry, p_target: float) -> Chapter:
    columns = MODEL | {
        "EER": rate_of("eer"),
        f"minDCF ({p_target:g})": lambda row: number(row["min_dcf"]),
        "AUC": lambda row: number(row["auc"], ".4f"),
    }
    notes = ["The figures would flatter any model that was trained on these speakers."]
    if data["trial_list"] == "drawn" and (unknown := data["speakers_of_unknown_gender"]):
        notes.append(f"{unknown:,} speakers state no gender; pairs of a woman and a man are easy.")
    source = "drawn trials" if data["trial_list"] == "drawn" else f"trials of {data['trial_list']}"
    introduction = f"Cosine scores on {data['trials']:,} {source}."
    return records_chapter("Overall", introduction, _records(models, "overall"), columns, notes)


def _kinds(models: list[Entry]) -> Chapter:
    records = _records(models, "languages")
    columns = MODEL | CONTRAST | {"With the same impostors": points_of("matched_change")}
    columns |= {"Hard": rate_of("eer_hard"), "Easy": rate_of("eer_easy")}
    introduction = (
        f"EER on all pairs of clips of the {records[0]['speakers']:,} speakers who recorded in "
        "several languages, for TidyVoice's four kinds of trial. The hard kind sets a speaker in "
        "another language against an impostor in the same one, and the easy kind is its reverse. "
        "Impostors who share a language may be more alike than others, so the change is also "
        "given with the same impostors within and across."
    )
    heading = "Within and across languages"
    return records_chapter(heading, introduction, records, columns, [CONFOUNDED])


def _threshold(models: list[Entry]) -> Chapter:
    records = [
        {"model": model["name"], "scores": scores, "eer_within": model[part]["eer_within"]}
        | model[part]["at_within_threshold"]
        for model in models
        for scores, part in (("cosine", "languages"), ("adapted", "adapted"))
    ]
    columns = MODEL | {
        "Scores": lambda row: row["scores"],
        "Threshold": lambda row: number(row["threshold"]),
        "Each error, within": lambda row: number(row["eer_within"], ".1%"),
        "Misses across": rate_of("miss"),
        "False alarms across": rate_of("false_alarm"),
    }
    introduction = "What the threshold of equal errors within a language does across languages."
    return records_chapter("One threshold", introduction, records, columns, [])


def _controls(models: list[Entry]) -> Chapter:
    heading = "Language, or words and sitting?"
    records = [
        {"model": model["name"], "changed": CONTROLS[column]} | control | (control["shift"] or {})
        for model in models
        for column, control in model["languages"]["controls"].items()
        if control
    ]
    if not records:
        return Chapter(
            heading,
            [
                "The data cannot tell. That takes a `text` or `session` column, and speakers who "
                "have two texts or sittings in one language."
            ],
        )
    columns = MODEL | {
        "Control": lambda row: row["changed"],
        "EER, alone": rate_of("eer_within"),
        "With the language": rate_of("eer_across"),
        "Change": points_of("change"),
        "Shift, alone": lambda row: number(row.get("alone"), ".2f"),
        "With the language ": lambda row: number(row.get("with_language"), ".2f"),
        "Excess": lambda row: (
            with_its_interval(row, "excess", "+.2f") if "excess" in row else "n/a"
        ),
    }
    introduction = (
        "What a change of the words or of the sitting does alone, within a language, and what it "
        "does with a change of language. The shift is the part of their move that speakers share, "
        "between two texts or sittings that many of them recorded."
    )
    notes = ["A control rules out only what it names."]
    return records_chapter(heading, introduction, records, columns, notes)


def _pairs(models: list[Entry]) -> Chapter:
    heading, too_few = "Each pair of languages", models[0]["languages"]["too_few"]
    notes = [CONFOUNDED]
    if too_few:
        notes.append(f"The speakers of {some_of(too_few, 6)} are {TOO_FEW}; they are pooled above.")
    records = [
        {"pair": name, "model": model["name"]}
        | model["languages"]["pairs"][name]
        | {"eer_across_adapted": model["adapted"]["pairs"][name]["eer_across"]}
        | model["languages"]["pairs"][name]["shift"]
        for name in models[0]["languages"]["pairs"]
        for model in models
    ]
    if not records:
        return Chapter(heading, notes[1:] or ["No speaker has the pivot and another language."])
    columns: Columns = {"Pair": lambda row: row["pair"], **MODEL}
    columns |= {"Speakers": lambda row: f"{row['speakers']:,}", **CONTRAST}
    columns |= {
        "Adapted": lambda row: number(row["eer_across_adapted"], ".1%"),
        "Shared shift": lambda row: number(row["shared_shift"], ".2f"),
        "p": lambda row: number(row["p_value"], ".2g"),
    }
    introduction = (
        "Each row has the speakers of both languages. Adapted is the EER across the two after "
        "adaptation. p tests whether their embeddings move in a shared direction."
    )
    return records_chapter(heading, introduction, records, columns, notes)


def _adaptation(models: list[Entry]) -> Chapter:
    columns = MODEL | {"Within": rate_of("eer_within"), "Across": rate_of("eer_across")}
    columns |= {"Gain across": points_of("gain"), "To the corpus": points_of("gain_to_corpus")}
    columns |= {"To the language": points_of("gain_to_language")}
    columns |= {
        "minDCF across": lambda row: f"{number(row['before'])} to {number(row['min_dcf_across'])}"
    }
    records = [
        row | {"before": model["languages"]["min_dcf_across"]}
        for row, model in zip(_records(models, "adapted"), models, strict=True)
    ]
    introduction = (
        "EER with a back end that was fitted and chosen without either speaker of a trial. What "
        "is also gained within a language is put down to fitting the corpus, and the narrowing of "
        "the gap to the language."
    )
    notes = ["The gain holds for new speakers recorded as these were."]
    notes += (_back_end_note(model) for model in models)
    return records_chapter("What adaptation wins back", introduction, records, columns, notes)


def _back_end_note(model: Entry) -> str:
    back_end = model["adapted"]["back_end"]
    commonest = back_end["choices"][0]
    return (
        f"{model['name']}: {commonest['folds']} of {back_end['folds']} folds chose "
        f"{commonest['title']}. The one fitted on everyone is {back_end['file']}."
    )


def _groups(models: list[Entry]) -> Chapter:
    records = [{"model": m["name"]} | row for m in models for row in group_records(m["groups"])]
    introduction = "The overall trials, by what both of their clips have in common."
    columns = MODEL | GROUP_COLUMNS
    return records_chapter("By group", introduction, records, columns, [ONE_THRESHOLD])


def _differences(records: list[Entry]) -> Chapter:
    titles = {"overall": "Overall", "across": "Across", "change": "Cost of language"}
    titles |= {"adapted_across": "Across, adapted"}
    columns = MODEL | {"Less": lambda row: row["less"]}
    columns |= {
        title: points_of(key) for key, title in titles.items() if records[0][key] is not None
    }
    introduction = "Differences in EER on the same trials and the same resamplings of the speakers."
    return records_chapter("Between the models", introduction, records, columns, [])
