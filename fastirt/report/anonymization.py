"""The view of a run that a report uses by default. It names no person and no file.

Everything in the report is computed from this view, so a new section cannot disclose an ID.
"""

import hashlib
import re
import shlex
from dataclasses import replace

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.posterior import Posterior, create_posterior
from fastirt.data.responses import Responses
from fastirt.options.declaration import format_flag
from fastirt.options.examples import BonesOptions, LsatOptions
from fastirt.options.fit import FitOptions
from fastirt.options.score import ScoreOptions
from fastirt.options.types import Source
from fastirt.utils.arrays import Array

PSEUDONYM_PREFIX = "anonymous "
# The options other than files whose values can identify a person, and their placeholders.
PERSON_PLACEHOLDERS = {"--positive": "PERSON", "--where": "CONDITION"}
EXAMPLE_KINDS = ("lsat", "bones")
FIRST_ARGUMENT_INDEX = 2  # after "fastirt" and the command
# A note that lists persons says so before its colon, also in runs of format 1.
PERSON_LIST_PATTERN = r"(?i)([^:]*\b(?:persons|IDs?|rows?)\b[^:]*): .*"
CONDITION_NOTE_PATTERN = r"""^(--where|No row has) ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""


def has_public_data(posterior: Posterior) -> bool:
    """Return whether `posterior` is of an example's published data, whose rows are numbered."""
    run_file = posterior.run_file
    arguments = shlex.split(run_file.attrs.get("command", ""))
    return run_file.kind in EXAMPLE_KINDS and "--data" not in arguments


def anonymize_posterior(posterior: Posterior) -> Posterior:
    """Return a view of `posterior` with pseudonyms for its IDs and placeholders for its paths."""
    run_file = posterior.run_file
    responses = run_file.responses
    person_ids = responses.person_ids if has_public_data(posterior) else _draw_pseudonyms(responses)
    spec = run_file.model_spec
    if spec is not None and spec.positive is not None:
        from fastirt.model.identification.sign import find_person_row

        row = find_person_row(responses, spec.positive, "--positive")
        spec = replace(spec, positive=str(person_ids[row]))
    text_attributes = run_file.text_attributes
    if "command" in text_attributes:
        text_attributes["command"] = anonymize_command(text_attributes["command"])
    if "notes" in text_attributes:
        summary, *notes = text_attributes["notes"].split("\n")
        text_attributes["notes"] = "\n".join([summary, *map(anonymize_note, notes)])
    view = run_file.create_relabeled_view(person_ids, spec, text_attributes)
    return create_posterior(view, posterior.traits)


def anonymize_command(command: str) -> str:
    """Return the recorded `command` with a placeholder for each path and person."""
    placeholders = _list_file_placeholders() | PERSON_PLACEHOLDERS
    arguments = shlex.split(command)
    anonymous_arguments = arguments[:FIRST_ARGUMENT_INDEX]
    for index in range(FIRST_ARGUMENT_INDEX, len(arguments)):
        if index == FIRST_ARGUMENT_INDEX and arguments[1] not in EXAMPLE_KINDS:
            anonymous_arguments.append("DATA")
        else:
            anonymous_arguments.append(placeholders.get(arguments[index - 1], arguments[index]))
    return shlex.join(anonymous_arguments)


def anonymize_note(note: str) -> str:
    """Return `note` without its list of persons, or the value by which rows were selected."""
    note = re.sub(CONDITION_NOTE_PATTERN, r"\1 (not shown)", note)
    match = re.fullmatch(PERSON_LIST_PATTERN, note)
    return note if match is None else f"{match[1]}."


def _list_file_placeholders() -> dict[str, str]:
    return {
        format_flag(name): name.upper()
        for options_class in (FitOptions, ScoreOptions, LsatOptions, BonesOptions)
        for name, declaration in options_class.get_declarations().items()
        if declaration.annotation is Source or declaration.option.metavar == "FILE"
    }


def _draw_pseudonyms(responses: Responses) -> Array:
    """Number the persons in random order, since the order of rows is often that of a roster.

    The responses seed the order. The run's seed would not do, because the report states it.
    """
    digest = hashlib.sha256(responses.category_index.tobytes()).digest()
    numbers = np.random.default_rng(int.from_bytes(digest)).permutation(responses.person_count) + 1
    width = len(str(responses.person_count))  # so that the pseudonyms sort by their numbers
    return np.strings.add(PSEUDONYM_PREFIX, np.strings.zfill(numbers.astype(StringDType()), width))
