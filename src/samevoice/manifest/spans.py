"""Turn a table's times, in whatever unit, into `start` and `stop` in samples at 16 kHz."""

import logging
from pathlib import Path

import polars as pl

from samevoice.errors import UserError
from samevoice.io.audio import LONGEST_HOURS, SAMPLE_RATE, SLACK_SECONDS
from samevoice.io.tables import as_number, plain, refuse_rows
from samevoice.manifest.headings import (
    KEEP,
    MILLISECONDS,
    OUR_SAMPLES,
    OWN_SAMPLES,
    SECONDS,
    Time,
    time_of,
)
from samevoice.manifest.paths import headers_of

logger = logging.getLogger(__name__)

PER_SECOND = {SECONDS: 1, MILLISECONDS: 1000, OUR_SAMPLES: SAMPLE_RATE}
CLOCK = r"^(?:(?<hours>\d+):)?(?<minutes>\d+):(?<seconds>[0-5]\d(?:[.,]\d+)?)$"
FILES_TO_ASK = 50
NAME_THE_UNIT = (
    "Name the columns start_sample and stop_sample for the files' own rate, "
    "start_16k and stop_16k for 16 kHz, or start and end for seconds."
)


def with_span(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    """Replace the columns of times by `duration` in seconds and, if any, `start` and `stop`."""
    times = _times(path, rows)
    units = {role: time.unit or SECONDS for role, time in times.items()}
    start, end = times.get("start"), times.get("end")
    has_clocks = start and rows[start.heading].str.contains(":").any()
    is_bare = start and end and (plain(start.heading), plain(end.heading)) == ("start", "stop")
    if is_bare and not has_clocks:
        units |= {"start": OUR_SAMPLES, "end": OUR_SAMPLES}
    values = {role: _numbers(path, rows, time.heading, units[role]) for role, time in times.items()}
    rows = rows.drop(time.heading for time in times.values()).with_columns(**values)

    per_second: dict[str, int | pl.Series] = dict(PER_SECOND)
    if OWN_SAMPLES in units.values():
        per_second[OWN_SAMPLES] = _own_rates(_headers(rows))
    rates = {role: per_second[unit] for role, unit in units.items()}
    duration = pl.col("duration") / rates["duration"] if "duration" in times else None
    rows = rows.with_columns(duration=pl.lit(None, pl.Float64) if duration is None else duration)
    if not start:
        return rows
    if is_bare and not has_clocks:
        if "vad" in rows.columns:  # As we write them, these only frame its stretches.
            rows = rows.with_columns(pl.when(pl.col("vad").is_null()).then(pl.col("start", "end")))
        rates["start"] = rates["end"] = _counting_rate(path, rows)

    first = pl.col("start") * (SAMPLE_RATE / rates["start"])
    last = (first if end else first.fill_null(0)) + pl.col("duration") * SAMPLE_RATE
    if end:
        stated = pl.col("end") * (SAMPLE_RATE / rates["end"])
        last = stated if units["end"] in (OWN_SAMPLES, OUR_SAMPLES) else stated.fill_null(last)
    rows = rows.with_columns(start=first.round(), stop=last.round()).drop("end", strict=False)
    is_backwards = (pl.col("start") < 0) | (pl.col("stop") <= pl.col("start").fill_null(0))
    refuse_rows(path, rows, is_backwards, "the clip ends before it starts")
    is_late = pl.max_horizontal("start", "stop") > LONGEST_HOURS * 3600 * SAMPLE_RATE
    problem = f"the clip lies beyond {LONGEST_HOURS} hours"
    cure = "If the times are not seconds, end their headings in _ms or _sample."
    refuse_rows(path, rows, is_late, problem, cure=cure)
    return rows


def _times(path: Path, rows: pl.DataFrame) -> dict[str, Time]:
    """The column for each of `start`, `end` and `duration`."""
    found = [time for time in map(time_of, rows.columns) if time]
    # Phoneticians pair an onset with an offset. Everywhere else an offset is the start.
    has_onset = any("onset" in plain(time.heading) for time in found)
    roles = {"offset": "end" if has_onset else "start"}
    found = [time._replace(role=roles.get(time.role, time.role)) for time in found]
    times = {}
    for role in ("start", "end"):
        alike = [time for time in found if time.role == role]
        if len(alike) > 1:
            headings = " and ".join(f"'{time.heading}'" for time in alike)
            raise UserError(f"{path}: {headings} both give a clip's {role}. Drop one. {KEEP}")
        if alike:
            times[role] = alike[0]

    # A length may count anything, so it serves only where nothing else ends a clip.
    kinds = ("duration", "length") if list(times) == ["start"] else ("duration",)
    if lengths := [time for kind in kinds for time in found if time.role == kind]:
        times["duration"] = min(lengths, key=lambda time: plain(time.heading) != "duration")
    if list(times) == ["start"] or ("end" in times and "start" not in times):
        lone = next(iter(times.values())).heading
        raise UserError(
            f"{path}: '{lone}' is only half of a span. Give start and end in seconds, offset and "
            f"duration in seconds, or start and stop in samples. {KEEP}"
        )
    if "end" in times and (times["start"].unit or SECONDS) != (times["end"].unit or SECONDS):
        headings = f"'{times['start'].heading}' and '{times['end'].heading}'"
        raise UserError(f"{path}: {headings} name different units. Give both the same.")
    return times


def _numbers(path: Path, rows: pl.DataFrame, heading: str, unit: str) -> pl.Series:
    text, number = pl.col(heading), as_number(heading)
    if unit == SECONDS and rows[heading].str.contains(":").any():
        hours, minutes, seconds = (
            text.str.extract(CLOCK, group).str.replace(",", ".").cast(pl.Float64)
            for group in (1, 2, 3)
        )
        number = number.fill_null(3600 * hours.fill_null(0) + 60 * minutes + seconds)
    elif unit != SECONDS:
        problem = f"{heading} may have a mark between thousands"
        cure = f"Write it without. {NAME_THE_UNIT if unit == OUR_SAMPLES else ''}"
        is_grouped = text.str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
        refuse_rows(path, rows, is_grouped, problem, heading, cure)
    is_bad = number.is_null() & text.is_not_null()
    refuse_rows(path, rows, is_bad, f"{heading} is not a finite number", heading)
    return rows.select(number).to_series()


def _counting_rate(path: Path, rows: pl.DataFrame) -> int | pl.Series:
    """What a bare `start` and `stop` count: we write 16 kHz, and SpeechBrain the file's rate."""
    counts = rows["end"] - rows["start"].fill_null(0)
    is_timed = (counts.is_not_null() & rows["duration"].is_not_null()).any()

    def gives_durations(rate: int | pl.Series) -> bool:
        if not is_timed:
            return False
        error = (counts / rate - rows["duration"]).abs()
        most_are_close = 2 * (error <= rows["duration"] / 10).sum() >= error.count()
        return most_are_close and (error <= SLACK_SECONDS + 0.01).all()

    for rate in (SAMPLE_RATE, 1, 1000):
        if gives_durations(rate):
            return rate
    problem = "start and stop count samples; for seconds, name the columns start and end"
    refuse_rows(path, rows, (pl.col("start") % 1 != 0) | (pl.col("end") % 1 != 0), problem)
    if not is_timed:
        some = rows.filter(counts.is_not_null() | (pl.col("start") > 0))
        some = some.gather_every(max(1, len(some) // FILES_TO_ASK))
        if (_own_rates(_headers(some)) == SAMPLE_RATE).all():
            return SAMPLE_RATE

    headers = _headers(rows)
    own = _own_rates(headers)
    is_moot = (own == SAMPLE_RATE) | (counts.is_null() & (rows["start"].fill_null(0) == 0))
    if is_moot.all() or gives_durations(own):
        return own
    own_fits, ours_fits = (
        (is_moot | (rows["end"] / rate <= headers["seconds"] + SLACK_SECONDS)).all()
        for rate in (own, SAMPLE_RATE)
    )
    if own_fits != ours_fits:
        return own if own_fits else SAMPLE_RATE
    example = f"{rows['wav'].filter(~is_moot)[0]} has {own.filter(~is_moot)[0]} Hz"
    # SpeechBrain's VoxCeleb tables give the whole file's duration, which settles nothing.
    if is_timed:
        doubt = "duration does not show at which rate start and stop count"
        raise UserError(f"{path}: {example}, and {doubt}. {NAME_THE_UNIT}")
    logger.warning(
        "%s: start and stop count at 16 kHz, though %s. %s", path, example, NAME_THE_UNIT
    )
    return SAMPLE_RATE


def _headers(rows: pl.DataFrame) -> pl.DataFrame:
    paths = rows["wav"] if "wav" in rows.columns else pl.Series([""] * len(rows), dtype=pl.String)
    return headers_of(paths.fill_null(""))


def _own_rates(headers: pl.DataFrame) -> pl.Series:
    return headers["rate"].replace(0, SAMPLE_RATE)


def with_vad(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    """Check the stretches of `vad`, and make the span reach from the first to the last."""
    vad = pl.col("vad")
    is_bad = ~vad.str.contains(r"^\d{1,10}-\d{1,10}( \d{1,10}-\d{1,10})*$")
    problem = "vad must list stretches in samples at 16 kHz, as in 0-8000 9600-16000"
    refuse_rows(path, rows, is_bad, problem, "vad", KEEP)
    bounds = vad.str.extract_all(r"\d+").cast(pl.List(pl.Int64))
    if "start" not in rows.columns:
        return rows.with_columns(start=bounds.list.min(), stop=bounds.list.max())
    has_both = vad.is_not_null() & pl.col("start").is_not_null()
    refuse_rows(path, rows, has_both, "both vad and a span are given", cure="Keep one.")
    return rows.with_columns(
        start=bounds.list.min().fill_null(pl.col("start")),
        stop=bounds.list.max().fill_null(pl.col("stop")),
    )
