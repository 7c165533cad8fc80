import pytest
from click.testing import CliRunner

from fastirt.option_names import use_flags

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(autouse=True)
def flag_spelling():
    """Messages are compared as written. test_option_names.py tests their spelling in Python."""
    with use_flags():
        yield


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Return a function that runs `fastirt` in an empty directory and asserts its exit status."""
    from fastirt.cli.main import cli

    monkeypatch.chdir(tmp_path)

    def invoke_cli(command_line, *arguments, status=0):
        all_arguments = [*command_line.split(), *map(str, arguments)]
        result = CliRunner().invoke(cli, all_arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke_cli
