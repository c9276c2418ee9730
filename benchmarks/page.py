"""Keep the latest figures in results/speed.json, and show them in docs/speed.md."""

import json
import re
from dataclasses import asdict

from benchmarks.measuring import ROOT, Row, machine
from samevoice import __version__
from samevoice.report.text import markdown_table

NAMES = {
    "cpu": (
        *("training", "accuracy", "inference", "outside", "study"),
        *("audit", "preparing", "scoring", "growth", "scale"),
    ),
    "cuda": ("training", "study"),
}
MEASURED, PAGE = ROOT / "results" / "speed.json", ROOT / "docs" / "speed.md"


def record(device: str, name: str, rows: list[Row]) -> str:
    """Replace one benchmark's figures for this kind of hardware, and return their table."""
    kind = "cuda" if device == "cuda" else f"cpu-{machine(device)['precision']}"
    measured = json.loads(MEASURED.read_text())
    stamp = machine(device) | {"samevoice": __version__}
    measured[kind][name] = {"machine": stamp, "rows": list(map(asdict, rows))}
    MEASURED.write_text(json.dumps(measured, indent=1) + "\n")
    benchmarks = [measured[kind][each] for each in NAMES[device] if each in measured[kind]]
    write_page({kind: times_table(benchmarks), f"{kind} profile": profile_table(benchmarks)})
    return times_table([measured[kind][name]])


def write_page(tables: dict[str, str]) -> None:
    page = PAGE.read_text()
    for mark, table in tables.items():
        between_marks = rf"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)"
        page = re.sub(between_marks, f"{table}\n", page, count=1)
    PAGE.write_text(page)


def times_table(benchmarks: list[dict]) -> str:
    lines = [["Work", "samevoice", "Floor", "Peer", "Its time", "Ratio", "Target", "Note"]]
    for row in _rows(benchmarks):
        ours = duration(row.ours) or "not measured"
        peer = duration(row.peer) or (row.peer_name and "not measured")
        ratio = f"{row.peer / row.ours:.2f}x" if row.peer else ""
        floor = duration(row.floor)
        lines.append([row.work, ours, floor, row.peer_name, peer, ratio, row.target, row.note])
    rates = {}
    for each in filter(None, (benchmark["machine"] for benchmark in benchmarks)):
        hardware = f"{each['name']}, {each['precision']}, torch {each['torch']}"
        hardware += f", samevoice {each['samevoice']}"
        rates.setdefault(hardware, []).append(round(each["rate"] / 1e9))
    heading = "; ".join(f"{name}: {_span(each)} GFLOP/s" for name, each in rates.items())
    return f"{heading} in a large matrix product.\n\n{markdown_table(lines)}"


def profile_table(benchmarks: list[dict]) -> str:
    lines = [["Work", "Matrix products", "Next largest", "Peer", "Ratio at the floor"]]
    for row in (row for row in _rows(benchmarks) if row.profile):
        (_, products), *others = row.profile.items()
        rest = ", ".join(f"`{name}` {share:.0%}" for name, share in others)
        lines.append(
            [row.work, f"{products:.0%}", rest, row.peer_name, f"{row.peer / row.floor:.1f}x"]
        )
    return markdown_table(lines)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for least, size, unit in ((10_800, 3600, "h"), (300, 60, "min"), (1, 1, "s")):
        if seconds >= least:
            return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
    return f"{1000 * seconds:.3g} ms"


def _rows(benchmarks: list[dict]) -> list[Row]:
    return [Row(**row) for benchmark in benchmarks for row in benchmark["rows"]]


def _span(values: list[int]) -> str:
    return " to ".join(f"{value:,}" for value in sorted({min(values), max(values)}))
