"""Which column of a list is which: by its header, or else by what its values look like."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from samevoice.errors import UserError, some_of
from samevoice.io.lists import FIELDS
from samevoice.io.tables import LINE, as_number
from samevoice.trials.headings import HEADINGS, INDEX, columns_named, plain
from samevoice.trials.ids import as_side

LABELS = {
    **dict.fromkeys(("1", "1.0", "+1", "true", "yes", "same"), True),
    **dict.fromkeys(("0", "0.0", "-1", "-1.0", "false", "no", "different"), False),
    **dict.fromkeys(("target", "tgt", "tar", "genuine"), True),
    **dict.fromkeys(("nontarget", "non-target", "non_target", "nontgt", "non"), False),
    **dict.fromkeys(("imp", "impostor", "imposter"), False),
}
BITS = {"1", "1.0", "+1", "true", "0", "0.0", "-1", "-1.0", "false"}
NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|-?inf", re.IGNORECASE)
ROWS_TO_FIND_ROLES = 10_000

# The orders that need no header. Of two that fit equally well, the earlier is taken.
# A score file serves as a key, but only with fractions: a whole number might be a side.
TRIAL_ORDERS = (
    *("enrol test", "enrol test label", "label enrol test"),
    *("enrol test test_side", "enrol test test_side label", "enrol test fraction label"),
)
SCORE_ORDERS = (
    *("enrol test score", "score enrol test", "enrol test score label", "enrol test label score"),
    *("score enrol test label", "label enrol test score"),
    *("score label enrol test", "label score enrol test", "enrol test test_side score"),
    *("enrol test test_side score label", "enrol test test_side label score"),
)

Roles = dict[str, int]
# For each role but the ids', the share of each column's values that would suit it.
Shares = Mapping[str, tuple[float, ...]]


def as_label(column: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().replace_strict(LABELS, default=None)


def find_header(top: list[list[str]], width: int) -> int | None:
    """The last line of names before the first trial. What stands above it is a title."""
    found = None
    for place, fields in enumerate(top):
        below = top[place + 1] if place + 1 < len(top) else []
        if len(fields) >= max(2, width - 1) and _is_header(fields, below):
            found = place
        elif len(fields) == width and (width == 2 or any(map(_is_value, fields))):
            break
    return found


def _is_value(field: str) -> bool:
    return field.lower() in LABELS or bool(NUMBER.fullmatch(field))


def _is_header(fields: list[str], below: list[str]) -> bool:
    if len(fields) > 2 and fields == [str(number) for number in range(len(fields))]:
        return True  # As pandas heads columns that have no names.
    names = [field for field in fields if any(columns_named(role, [field]) for role in HEADINGS)]
    if any(_is_value(field) for field in fields if field not in names):
        return False
    # "target" heads a column of 1 and 0, but in a column of such words it is one of them.
    labels_below = {field.lower() for field in below} & set(LABELS)
    if not labels_below or labels_below - BITS:
        names = [name for name in names if not _is_value(name)]
    if below and (columns_named("label", names) or columns_named("score", names)):
        return True
    # utt1 and utt2 may be ids.
    return len(names) > 1 and not any(re.search(r"[12]$|[-_ ][abAB]$", name) for name in names)


def find_roles(path: Path, header: list[str] | None, rows: pl.DataFrame, has_scores: bool) -> Roles:
    """The place of `enrol`, `test` and whichever other roles the list has. `rows` have `fields`."""
    shares = _shares(rows, len(header or rows["fields"][0]))
    needed = ("enrol", "test", "score") if has_scores else ("enrol", "test")
    named = _named(path, header, shares, has_scores) if header else {}
    if header and all(role in named for role in needed):
        unnamed = [place for place in range(len(header)) if place not in named.values()]
        like_labels = [header[p] for p in unnamed if shares["label"][p] == 1 and header[p]]
        if like_labels and "label" not in named and not has_scores:
            raise UserError(
                f"{path}: the column {some_of(like_labels)} looks like labels. If it says which "
                "trials are targets, name it label; if not, remove it."
            )
        return named

    first = int(bool(header and INDEX.fullmatch(plain(header[0]))))
    roles = _by_values(shares, first, SCORE_ORDERS if has_scores else TRIAL_ORDERS)
    cure = f"{', '.join(needed)} and, if there is one, label"
    if header is None and roles is None:
        raise UserError(
            f"{path}, line {rows[LINE][0]}: cannot tell which field is which in "
            f"'{rows['text'][0][:200]}'. Labels are 1, 0, target or nontarget, and ids that hold "
            f"spaces need tabs. For other orders, add a header row that names {cure}."
        )
    if roles is None or not named.items() <= roles.items():
        found = some_of(header or (), 12)
        raise UserError(f"{path} has the columns {found}. Name those to use {cure}.")
    if header and has_scores and "dist" in header[roles["score"]].lower():
        raise UserError(
            f"{path}: '{header[roles['score']]}' looks like a distance, but a score is higher for "
            "one speaker. Negate it, and name it score."
        )
    return {role: place for role, place in roles.items() if role in HEADINGS}


def _shares(rows: pl.DataFrame, width: int) -> Shares:
    some = rows.gather_every(max(1, len(rows) // ROWS_TO_FIND_ROLES))
    cells = some.select(FIELDS.list.get(i, null_on_oob=True).alias(str(i)) for i in range(width))
    tests = {
        "label": lambda name: as_label(name).is_not_null(),
        "word": lambda name: pl.col(name).str.contains("(?i)^(non.?)?target$"),
        "score": lambda name: as_number(name).is_not_null(),
        "fraction": lambda name: pl.col(name).str.contains(r"[.,eE]") & as_number(name).is_finite(),
        "side": lambda name: as_side(name).is_not_null(),
        "test_side": lambda name: pl.col(name).str.contains("^[abAB]$"),
    }
    return {
        role: cells.select(suits(name).fill_null(False).mean() for name in cells.columns).row(0)
        for role, suits in tests.items()
    }


def _named(path: Path, header: list[str], shares: Shares, has_scores: bool) -> Roles:
    roles = {}
    for role in HEADINGS:
        places = columns_named(role, header) if has_scores or role != "score" else []
        if role.endswith("side"):  # A "channel" may also be a condition, such as tel or mic.
            places = [place for place in places if shares["side"][place] > 0]
        if len(places) > 1:
            names = some_of(header[place] for place in places)
            raise UserError(f"{path}: each of {names} may be the {role}. Name just one {role}.")
        if places:
            roles[role] = places[0]
    return roles


def _by_values(shares: Shares, first: int, orders: tuple[str, ...]) -> Roles | None:
    """The one order that suits the columns from `first` on, if there is one."""
    placed = [{role: first + i for i, role in enumerate(order.split())} for order in orders]
    fitting = [roles for roles in placed if _fits(roles, shares)]

    def merit(roles: Roles) -> tuple[float, ...]:
        suited = [shares[role][roles[role]] for role in ("label", "score") if role in roles]
        return sum(suited), shares["fraction"][roles["score"]] if "score" in roles else 0

    if not fitting:
        return None
    best = max(fitting, key=merit)
    rivals = [roles for roles in fitting if merit(roles) == merit(best)]
    return best if all(roles.get("score") == best.get("score") for roles in rivals) else None


def _fits(roles: Roles, shares: Shares) -> bool:
    width, end = len(shares["label"]), max(roles.values()) + 1
    if end > width or any(shares[role][roles[role]] < 0.5 for role in roles if role in shares):
        return False
    if end == width:
        return True
    # Further columns may follow a last label, as in WeSpeaker's, unless they could be the label.
    has_rival = max(shares["label"][end:]) == 1 and shares["word"][end - 1] < 0.5
    return roles.get("label") == end - 1 and not has_rival
