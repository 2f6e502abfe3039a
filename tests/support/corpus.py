"""The rows of the corpus's manifest."""

import csv

import pytest

from support.paths import CORPUS


def corpus_rows(format_name):
    """Parameters for a test, which must also use the `corpus` fixture to skip without it."""
    manifest = CORPUS / "MANIFEST.tsv"
    if not manifest.is_file():
        return [pytest.param(None, id="no-corpus")]
    rows = csv.DictReader(manifest.read_text().splitlines(), delimiter="\t")
    return [pytest.param(row, id=row["path"]) for row in rows if row["format"] == format_name]
