"""The location of the sample files, and a reader that takes the options as keywords."""

from pathlib import Path

from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses

FILE_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "files"


def read_sample(file_name, person_columns=(), **options):
    """Read the responses in the sample file `file_name`."""
    return read_responses(
        FILE_DIRECTORY / file_name, DataOptions(**options), person_columns=person_columns
    )


def join_notes(responses):
    """Return the reader's notes on `responses` as one text."""
    return "\n".join(responses.read_metadata.notes)
