"""The script that writes the fixtures of a new run-file format."""

from fastirt.store.schema import FORMAT_VERSION
from scripts.maintenance.write_format_fixtures import FIXTURE_DIRECTORY, write_fixtures

# Its factor levels are in an order that only an earlier release writes.
LEGACY_DIRECTORY_NAME = "level-order"


def list_relative_paths(directory):
    paths = (path.relative_to(directory) for path in directory.rglob("*"))
    return sorted(path for path in paths if path.parts[0] != LEGACY_DIRECTORY_NAME)


def test_script_writes_every_fixture_of_the_current_format(tmp_path):
    write_fixtures(tmp_path / "fixtures")
    expected_paths = list_relative_paths(FIXTURE_DIRECTORY / f"format-{FORMAT_VERSION}")
    assert list_relative_paths(tmp_path / "fixtures") == expected_paths
