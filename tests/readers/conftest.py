"""Fixtures for the tests of the response reader."""

import pytest

from fastirt.options.data import DataOptions
from fastirt.readers.responses.reader import read_responses


@pytest.fixture
def read_data(tmp_path):
    """Provide `read_responses` with the data options as keywords.

    A source, key or item_info that is a string becomes a file, with | as a line break and ~ as |.
    """

    def write_file(name, text):
        path = tmp_path / name
        path.write_text(text.replace("|", "\n").replace("~", "|"), encoding="utf-8")
        return path

    def read_source(source, person_columns=(), bank_categories=None, split_column=None, **options):
        for name in ("key", "item_info"):
            if isinstance(options.get(name), str):
                options[name] = write_file(f"{name}.csv", options[name])
        return read_responses(
            write_file("data.csv", source) if isinstance(source, str) else source,
            DataOptions(**options),
            person_columns=person_columns,
            bank_categories=bank_categories,
            split_column=split_column,
        )

    return read_source
