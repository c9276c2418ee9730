"""Results by group, as tables."""

from samevoice.report.text import Columns, Entry
from samevoice.report.uncertainty import rate_of

KINDS = {
    "target_same_nontarget_same": "same / same",
    "target_different_nontarget_different": "different / different",
    "target_different_nontarget_same": "different / same",
    "target_same_nontarget_different": "same / different",
}
GROUPINGS = {
    "language": "Language",
    "gender": "Gender",
    "duration": "Shorter clip",
    "kind": "Targets / non-targets",
}
GROUP_COLUMNS: Columns = {
    "By": lambda row: GROUPINGS[row["by"]],
    "Group": lambda row: KINDS.get(row["group"]) or row["group"],
    "Speakers": lambda row: f"{row['speakers']:,}",
    "EER": rate_of("eer"),
    "Misses": rate_of("miss"),
    "False alarms": rate_of("false_alarm"),
}
ONE_THRESHOLD = "Misses and false alarms are at one threshold, that of equal errors on all trials."


def group_records(groups: Entry) -> list[Entry]:
    """What `break_down` returns, as a row for each group."""
    return [
        {"by": grouping, "group": name} | result
        for grouping in GROUPINGS
        for name, result in groups[grouping].items()
    ]
