"""One list of clips with their speakers: a table, or another toolkit's manifest."""

from pathlib import Path

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import trial_lists_in
from samevoice.errors import UserError, some_of
from samevoice.manifest import is_listing, read_manifest


def read(place: Path, _languages: object) -> Corpus:
    path = _find_table(place) if place.is_dir() else place
    return Corpus(read_manifest(path), trial_lists_in(path.parent))


def _find_table(folder: Path) -> Path:
    lists = [path for path in folder.iterdir() if path.name[0] != "." and is_listing(path)]
    tables = [path for path in lists if path.suffix.lower() in (".csv", ".tsv")]
    tables = tables or [path for path in lists if path.suffix.lower() not in (".txt", ".lst")]
    tables = [path for path in tables if path.stem.lower() == "manifest"] or tables
    if len(tables) != 1:
        found = some_of(sorted(path.name for path in tables)) or "no list of clips"
        raise UserError(f"{folder} holds {found}. Give the table itself, or name it manifest.csv.")
    return tables[0]
