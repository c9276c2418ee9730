"""What a column's heading means. Patterns match it in lower case, without its punctuation."""

import re
from pathlib import Path
from typing import NamedTuple

from samevoice.errors import UserError
from samevoice.io.tables import plain

LABEL = "(id|name|label|code|no|num|number|idx|index)?"
SPEAKER = "(speaker|spkr?|talker)"
# Each name's usual headings, then those that serve only in a table without a usual one.
MEANINGS = {
    "ID": ("id|uttid",),
    "wav": (
        "wav|path|file|filename|audio",
        "(audio|wave?|sound)(file)?(path|name)?|filepath",
    ),
    "spk_id": ("spkid|speaker|speakerid|spk", SPEAKER + LABEL),
    "language": ("language|lang|locale", f"(source|spoken|{SPEAKER})?(language|lang){LABEL}"),
    "gender": ("gender|sex", f"{SPEAKER}?(gender|sex){LABEL}"),
    "channel": ("channel", f"(audio|call)?(channel|chan|chn|ch|side)({LABEL}|selector)"),
    "vad": ("vad",),
    "split": ("split",),
    "text": ("text",),
    "session": ("session",),
}
# These keep their own heading too.
COPIED = {"text": "transcript(ion)?|sentence|wrd|words", "session": f"sess(ion)?{LABEL}"}

ROLES = {
    "start": "start|begin|beg|onset|from|tmin|xmin|t0",
    "offset": "offset",
    "end": "end|stop|finish|to|tmax|xmax|t1",
    "duration": "duration|dur",
    "length": "length|len",
}
SECONDS, MILLISECONDS, OWN_SAMPLES, OUR_SAMPLES = "s", "ms", "sample", "16k"
UNITS = {
    SECONDS: "s|secs?|seconds?",
    MILLISECONDS: "ms|msecs?|millis|milliseconds?",
    OWN_SAMPLES: "samples?",
    OUR_SAMPLES: "16k",
}
TIME = (
    "(seg|segment|utt|utterance|clip|speech|turn|audio)?(time|t)?(?P<role>{})(time)?(in)?"
    "(?P<unit>{})?"
).format("|".join(ROLES.values()), "|".join(UNITS.values()))

# Words that make a heading look like a time, a channel or a label, where no other column is that.
LOOKS = {
    "span": r"\b(start|begin|onset|offset|end|stop|times?|timestamps?|segments|span|intervals?)\b",
    "channel": r"\b(channel|chan|side)\b",
    "spk_id": rf"\b{SPEAKER}( id)?$|^label$",
    "language": r"\b(language|lang)$",
    "gender": r"\b(gender|sex)$",
}
NOTE = "note_"
KEEP = f"To keep it as a mere note, start its name with {NOTE}."


class Time(NamedTuple):
    heading: str
    role: str
    unit: str | None


def named(headings: list[str]) -> list[str]:
    """The headings, with the manifest's own name for each that has one.

    >>> named(["Audio File", "Talker", "side", "age"])
    ['wav', 'spk_id', 'channel', 'age']
    """
    names = list(headings)
    for name, patterns in MEANINGS.items():
        for pattern in patterns:
            found = [at for at, cell in enumerate(headings) if re.fullmatch(pattern, plain(cell))]
            for at in found:
                names[at] = name
            if found:
                break
    return names


def copies(names: list[str]) -> dict[str, str]:
    """The column to copy as `text` or `session`, where the table has those under another name."""
    return {
        name: heading
        for name, pattern in COPIED.items()
        for heading in reversed(names)
        if name not in names and re.fullmatch(pattern, plain(heading))
    }


def time_of(heading: str) -> Time | None:
    """
    >>> time_of("Begin Time (ms)")
    Time(heading='Begin Time (ms)', role='start', unit='ms')
    """
    if not (match := re.fullmatch(TIME, plain(heading))):
        return None
    (role,) = (role for role, pattern in ROLES.items() if re.fullmatch(pattern, match["role"]))
    units = (unit for unit, pattern in UNITS.items() if re.fullmatch(pattern, match["unit"] or ""))
    return Time(heading, role, next(units, None))


def refuse_unread(path: Path, others: list[str], understood: set[str]) -> None:
    """Refuse any of the `others` that may say what no `understood` column says."""
    for heading in others:
        if plain(heading) == "wavopts":
            cure = "Give start and stop columns instead, and remove it."
            raise UserError(f"{path}: the column '{heading}' is not read. {cure}")
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", heading).strip().lower()
        for meaning, pattern in LOOKS.items():
            is_note = heading.lower().startswith(NOTE)
            if meaning not in understood and not is_note and re.search(pattern, spaced):
                name = "start and end, in seconds" if meaning == "span" else meaning
                raise UserError(
                    f"{path}: the column '{heading}' is not understood. If it gives the clips' "
                    f"{meaning}, use the heading {name}. {KEEP}"
                )
