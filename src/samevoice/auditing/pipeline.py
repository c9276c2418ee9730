"""`samevoice audit`: how good some models are, what language costs them, and what is won back."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations
from pathlib import Path

from samevoice.auditing import folder
from samevoice.auditing.data import choose_clips, embed_chosen, overall_trials
from samevoice.auditing.measures import Design, Entry, Measured, difference, measure
from samevoice.auditing.options import Options
from samevoice.auditing.paper import command_line, describe_data, versions
from samevoice.auditing.report import publish
from samevoice.auditing.sources import fingerprint_of, open_sources
from samevoice.embeddings import Embeddings
from samevoice.errors import UserError
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.outputs import as_seen_from, claimed, refuse_inside
from samevoice.io.storage import write_json
from samevoice.trials import write_trials

logger = logging.getLogger(__name__)


def audit(models: Sequence[str], data: Path | None, out: Path | None, options: Options) -> Entry:
    """Write the report and its files into `out`, and return the content of `audit.json`."""
    if not models:
        raise UserError("Give one or more models to audit.")
    sources = open_sources(models, options, has_data=data is not None)
    chosen = choose_clips(data, sources, options)
    if out is None:
        raise UserError("Give --out DIR, the folder for the report.")
    if data is not None:
        refuse_inside(out, data)
    system = {"data": data and as_seen_from(out, data), "first model": sources[0].name}
    with claimed(out, folder.OUTPUTS, system):
        names, limit = [source.name for source in sources], options.max_rejected_share
        each = embed_chosen(chosen, sources, out, limit)
        clips = each[0].clips
        design = Design.of(overall_trials(chosen, clips, limit), clips, options.pivot)
        about_data = describe_data(clips, design, chosen)
        fingerprints = list(map(fingerprint_of, each))
        choices = asdict(options) | {"verification_file": chosen.list_name}
        set_aside_outdated(out, folder.OUTPUTS, names, fingerprints, about_data, choices)
        write_trials(out / folder.TRIALS, design.trials)
        measured = [
            _measure_model(name, embeddings, design, options, out)
            for name, embeddings in zip(names, each, strict=True)
        ]
        result = {
            "models": [model.entry for model in measured],
            "differences": [
                {"model": later.entry["name"], "less": earlier.entry["name"]}
                | difference(later, earlier)
                for earlier, later in combinations(measured, 2)
            ],
            "data": about_data,
            "versions": versions(),
            "command": command_line(models, data, out, options),
        }
        write_json(out / folder.RESULT, result)
        publish(result, out, options)
    return result


def _measure_model(
    name: str, embeddings: Embeddings, design: Design, options: Options, out: Path
) -> Measured:
    logger.info("Measuring %s.", name)
    found = measure(embeddings, design, options.p_target)
    size = embeddings.vectors.shape[1]
    entry = {"name": name, "fingerprint": fingerprint_of(embeddings), "size": size} | found.entry
    if found.fitted is not None:
        entry["adapted"]["back_end"]["file"] = folder.back_end_file(name)
        found.fitted.back_end().write(out / folder.back_end_file(name))
    return Measured(entry, found.figures)
