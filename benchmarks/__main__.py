"""python -m benchmarks [--gpu] [NAME ...]: measure, and rewrite the tables in docs/speed.md."""

import argparse
import importlib
import json
import re
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.measuring import ROOT, machine
from samevoice.report.text import markdown_table

NAMES = {
    "cpu": ("training", "inference", "study", "preparing", "scoring", "scale"),
    "cuda": ("training", "study"),
}
MEASURED, PAGE = ROOT / "results" / "speed.json", ROOT / "docs" / "speed.md"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next(
        (s, u)
        for s, u in ((3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms"))
        if seconds >= 3 * s or u == "ms"
    )
    return f"{seconds / 1:.2f} s" if 1 <= seconds < 3 else f"{seconds / scale:.3g} {unit}"


def table(measured: dict[str, dict]) -> str:
    if not measured:
        return "Not measured."
    rows = [["Work", "samevoice", "Floor", "Peer", "Its time", "Ratio", "Target", "Note"]]
    for row in (row for benchmark in measured.values() for row in benchmark["rows"]):
        ratio = f"{row['peer'] / row['ours']:.2f}x" if row["peer"] else ""
        times = [duration(row[key]) for key in ("ours", "floor", "peer")]
        rows.append(
            [row["work"], *times[:2], row["peer_name"], times[2], ratio, row["target"], row["note"]]
        )
    machines = [benchmark["machine"] for benchmark in measured.values()]
    rates = {
        f"{each['name']}, {each['precision']}, torch {each['torch']}": each["rate"]
        for each in machines
    }
    heading = "; ".join(
        f"{name}: {rate / 1e9:,.0f} GFLOP/s in a large matrix product"
        for name, rate in rates.items()
    )
    return f"{heading}.\n\n{markdown_table(rows)}"


def write_page(measured: dict[str, dict]) -> None:
    page = PAGE.read_text()
    for device, names in NAMES.items():
        text = table({name: measured[device][name] for name in names if name in measured[device]})
        page = re.sub(
            rf"(?s)(?<=<!-- {device} -->\n).*?(?=<!-- end -->)", f"{text}\n", page, count=1
        )
    PAGE.write_text(page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"any of {', '.join(NAMES['cpu'])}; by default all"
    )
    parser.add_argument("--gpu", action="store_true", help="the GPU rows instead of the CPU rows")
    args = parser.parse_args()
    device = "cuda" if args.gpu else "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.names or NAMES[device]:
            module = importlib.import_module(f"benchmarks.{name}")
            rows = (module.on_gpu if args.gpu else module.on_cpu)(Path(scratch))
            result = {"machine": machine(device), "rows": [asdict(row) for row in rows]}
            print(table({name: result}), flush=True)
            measured = (
                json.loads(MEASURED.read_text()) if MEASURED.exists() else {"cpu": {}, "cuda": {}}
            )
            measured[device][name] = result
            MEASURED.write_text(json.dumps(measured, indent=1) + "\n")
            write_page(measured)


if __name__ == "__main__":
    main()
