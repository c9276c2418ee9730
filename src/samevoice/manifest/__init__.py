"""The manifest: one row a clip, the same table for every corpus and from every toolkit."""

from samevoice.manifest.paths import under
from samevoice.manifest.reading import is_listing, read_manifest
from samevoice.manifest.schema import COLUMNS, FURTHER_COLUMNS, as_manifest, write_manifest

__all__ = [
    "COLUMNS",
    "FURTHER_COLUMNS",
    "as_manifest",
    "is_listing",
    "read_manifest",
    "under",
    "write_manifest",
]
