"""The help text of the program and of each command."""

import shlex

import click
import pytest

import fastirt
from fastirt.analysis.export import TABLE_SPECS
from fastirt.cli.commands import COMMAND_NAMES
from fastirt.cli.main import cli
from fastirt.options.export import TableOptions

SHORT_HELP_WIDTH = 66  # Available in a terminal of 80 columns.


def test_unknown_command_is_rejected(run_command):
    assert "No such command 'fti'" in run_command("fti", status=2).stderr


def test_version_and_help(run_command):
    assert fastirt.__version__ in run_command("--version").stdout
    help_text = run_command("--help").stdout
    for name in COMMAND_NAMES:
        assert f"\n  {name} " in help_text
        assert run_command(f"{name} --help").stdout.startswith("Usage:")


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_help_describes_every_option_and_its_examples_parse(run_command, name):
    command = cli.get_command(click.Context(cli), name)
    help_text = run_command(f"{name} --help").stdout
    assert command.name == name
    assert not command.get_short_help_str(SHORT_HELP_WIDTH).endswith("...")
    for option in command.params:
        if isinstance(option, click.Option):
            assert option.help
            assert f"\n  {option.opts[0]} " in help_text
    examples = help_text.partition("\nExamples:\n")[2].splitlines()
    assert examples
    for example in examples:
        command.make_context(name, shlex.split(example)[2:])


@pytest.mark.filterwarnings("ignore::fastirt.ConvergenceWarning")
@pytest.mark.parametrize(("name", "sampler"), [("lsat", "hybrid"), ("bones", "gibbs")])
def test_help_names_the_sampler_that_auto_selects(run_command, name, sampler):
    help_text = " ".join(run_command(f"{name} --help").stdout.split())
    assert f"auto, which means {sampler}" in help_text
    assert getattr(fastirt, name)(iter=20, burn=10).attrs["sampler"] == sampler


def test_export_help_lists_every_registered_table_and_its_options(run_command):
    help_text = run_command("export --help").stdout
    for spec in TABLE_SPECS.values():
        assert f"\n  {spec.name} " in help_text
        assert set(spec.option_names) <= TableOptions.get_declarations().keys()
    assert "\nFor persons, plausible, population and ranks:\n  --scale " in help_text
