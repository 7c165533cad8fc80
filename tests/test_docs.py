"""The manual's examples run and print what it shows, its links resolve, and it is complete."""

import re
import shlex
import warnings
from dataclasses import fields
from pathlib import Path

import click
import pytest

import fastirt
from fastirt.cli.commands import COMMAND_NAMES
from fastirt.cli.main import cli
from fastirt.options.data import DataOptions
from fastirt.options.declaration import format_flag

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHELL_STEP = re.compile(r"cat > (\S+) <<'EOF'\n((?s:.*?))^EOF$|(.+)", re.MULTILINE)
SHOWN_OUTPUT = re.compile(r"^`fastirt ([^`]+)` prints:\n\n```text\n(.*?)^```$", re.M | re.S)
NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def read_page(page):
    return page.read_text(encoding="utf-8")


def list_examples(page):
    """The README's installation commands and the benchmarks are excluded."""
    return [
        (language, code)
        for language, code in CODE_BLOCK.findall(read_page(page))
        if language in ("sh", "python")
        and page.name != "benchmarks.md"
        and not (page.name == "README.md" and "pip install" in code)
    ]


def extract_prose(page):
    return CODE_BLOCK.sub("", read_page(page))


def list_heading_anchors(page):
    """Derive the anchors from the headings as GitHub does."""
    headings = re.findall(r"^#+ (.+)", extract_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def contains_word(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def matches_shown_line(printed_line, shown_line):
    """Compare the words exactly, and the numbers within Monte Carlo error.

    A seed gives other draws on another kind of processor.
    """
    if NUMBER.sub("#", printed_line).split() != NUMBER.sub("#", shown_line).split():
        return False
    for texts in zip(NUMBER.findall(printed_line), NUMBER.findall(shown_line), strict=True):
        printed, shown = (float(text.replace(",", "")) for text in texts)
        is_ess = "." not in texts[1] and ("." in shown_line or "ESS" in shown_line) and shown > 999
        if printed != pytest.approx(shown, abs=0.3 * shown if is_ess else 0.03):
            return False
    return True


@pytest.mark.parametrize("page", [*filter(list_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, run_command, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {}
    for language, code in list_examples(page):
        if language == "python":
            with warnings.catch_warnings(action="error", category=fastirt.ConvergenceWarning):
                exec(compile(code, page.name, "exec"), namespace)
            continue
        for file_name, content, line in SHELL_STEP.findall(code.replace("\\\n", "")):
            if file_name:
                Path(file_name).write_text(content, encoding="utf-8")
            elif arguments := shlex.split(line, comments=True):
                assert arguments[0] == "fastirt", f"fence this as `shell` to skip it: {line}"
                run_command("", *arguments[1:])


def test_shown_output_is_what_the_command_prints(run_command):
    examples = [example for page in PAGES for example in SHOWN_OUTPUT.findall(read_page(page))]
    assert examples
    for command_line, shown_output in examples:
        printed_lines = iter(run_command(command_line).stdout.splitlines())
        for shown_line in shown_output.splitlines():
            # `any` consumes the iterator, so the lines must also be in order.
            assert shown_line == "..." or any(
                matches_shown_line(line, shown_line) for line in printed_lines
            ), shown_line


@pytest.mark.parametrize("printed_line", ["beta 0.860 7367", "beta 0.760 3000", "alpha 0.760 7367"])
def test_different_output_is_detected(printed_line):
    assert not matches_shown_line(printed_line, "beta 0.760 7367")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", extract_prose(page)):
        file_name, _, anchor = link.partition("#")
        target = page.parent / file_name if file_name else page
        if not target.exists() or (anchor and anchor not in list_heading_anchors(target)):
            broken_links.append(link)
    assert not broken_links


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_each_option_is_listed_under_its_command(name):
    (row,) = re.findall(rf"^\| `fastirt {name}` \|(.*)$", read_page(ROOT / "docs/python.md"), re.M)
    parameters = cli.get_command(click.Context(cli), name).params
    flags = {option.opts[0] for option in parameters if isinstance(option, click.Option)}
    listed_flags = set(re.findall(r"`(--[\w-]+)`", row))
    if "data options" in row:
        data_page = read_page(ROOT / "docs/data.md")
        listed_flags |= {flag for flag in list_data_flags() if contains_word(data_page, flag)}
    assert listed_flags == flags


def list_data_flags():
    return [format_flag(field.name) for field in fields(DataOptions)]


def test_each_option_is_explained_in_the_manual():
    option_index = re.compile(r"^\| `fastirt \w+` \|.*$", re.MULTILINE)
    manual = option_index.sub("", "\n".join(map(read_page, PAGES)))
    assert not [
        flag
        for name in COMMAND_NAMES
        for option in cli.get_command(click.Context(cli), name).params
        if isinstance(option, click.Option)
        for flag in option.opts
        if not contains_word(manual, flag)
    ]


def test_public_names_are_described():
    page = read_page(ROOT / "docs" / "python.md")
    assert not [name for name in fastirt.__all__ if not contains_word(page, name)]
