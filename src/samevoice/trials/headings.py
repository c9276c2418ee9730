"""What evaluations and toolkits call the columns of their lists."""

import re

_CLIP = r"(id|file|path|utt|utterance|wav|audio|name|seg|segment|clip|recording|sample)s?"
_ANY = rf"({_CLIP}|spk|speaker)+"
_SIDE = r"(side|channel|chan|ch)"

# For each role, its names from the surest to the loosest, in lower case and without punctuation.
HEADINGS = {
    "enrol": (
        r"enrol",
        rf"(enrol+(ment)?|enr|model|ref(erence)?)({_CLIP})*",
        rf"({_CLIP})+(1|a|enrol+(ment)?)",
        rf"(spk|speaker)(id)?[1a]?|(train|left|first){_ANY}",
    ),
    "test": (
        r"test",
        rf"(test|tst|eval(uation)?|seg(ment)?|com|probe|query|verification)({_CLIP})*",
        rf"({_CLIP})+(2|b|test)",
        rf"(spk|speaker)(id)?[2b]|(right|second){_ANY}|utt(erance)?(id)?",
    ),
    "label": (
        r"label",
        r"(true|target)?labels?|lab|(target|trial|key)type|(is)?target|(ground)?truth|gt|ytrue",
        r"key|(is)?same(spk|speaker)?",
    ),
    "score": (r"score", r"scores|sc|llr", r"\w*(score|llr|similarity)\w*|sim|cos(ine)?(sim)?"),
    "enrol_side": (rf"(enrol+(ment)?|model){_SIDE}|{_SIDE}1",),
    "test_side": (rf"(test|seg(ment)?){_SIDE}|{_SIDE}2|side", _SIDE),
}
INDEX = re.compile(r"|index|idx|unnamed\d+")


def plain(heading: str) -> str:
    """Dots and slashes stay, since `enrol.wav` is a clip and no heading."""
    return re.sub(r"[\s_\-:()\[\]]", "", heading).lower()


def columns_named(role: str, header: list[str]) -> list[int]:
    """The columns that have the surest of a role's names.

    >>> columns_named("enrol", ["speaker", "model-id", "segmentid"])
    [1]
    """
    for names in HEADINGS[role]:
        if found := [
            place for place, name in enumerate(header) if re.fullmatch(names, plain(name))
        ]:
            return found
    return []
