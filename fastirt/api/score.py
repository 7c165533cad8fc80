"""`score` and `sum_scores`: scoring on items whose parameters are known."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from fastirt.api.banks import load_bank, resolve_category_labels, validate_category_count
from fastirt.data.labels import parse_integer
from fastirt.data.name_matching import select_name_indices
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.options.banks import BankOptions, LoadBankOptions
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_cuts, parse_list_option, validate_level
from fastirt.options.score import ScoreDrawOptions, ScoreOptions, SumScoreOptions
from fastirt.options.shared import DEFAULT_LEVEL
from fastirt.options.signatures import expose_options
from fastirt.options.types import Source
from fastirt.readers.responses.reader import read_responses
from fastirt.scoring.eap import score_persons
from fastirt.scoring.reporting_scale import ReportingScale, parse_scale_request
from fastirt.scoring.single_person import score_single_person
from fastirt.table.table import Table
from fastirt.utils.notes import Information, deliver_notes
from fastirt.utils.output_paths import (
    FileFormat,
    OutputTarget,
    has_format_suffix,
    read_permission_limit,
)
from fastirt.utils.threads import create_thread_pool

MIN_PARALLEL_RESPONSE_COUNT = 100_000  # Below this, starting threads costs more than it saves.
# The single-person fast path applies only if every other option is unset.
_FAST_PATH_OPTION_NAMES = frozenset({"scale", "transform", "cut", "level", "threads", "force"})


@expose_options(ScoreOptions)
def score(data: Source, bank: Source, **keywords: Any) -> Table:
    """Compute each person's EAP estimate, posterior sd and credible interval on known items.

    Parameters
    ----------
    {options}

    Returns
    -------
    Table
        One row for each person, in the order of `data`.
    """
    level = keywords.get("level", DEFAULT_LEVEL)
    validate_level(level)
    scale_request = parse_scale_request(keywords.get("scale"), keywords.get("transform"))
    cuts = parse_cuts(keywords.get("cut"))
    # Creating `ScoreOptions` would take a large part of the time for one person.
    if isinstance(bank, Bank) and _allows_fast_path(keywords):
        table = score_single_person(data, bank, level, cuts, scale_request.resolve_bank_scale(bank))
        if table is not None:
            return table
    options = ScoreOptions.from_arguments(data=data, bank=bank, **keywords)
    writes_draws = has_format_suffix(options.out, FileFormat.RUN_FILE)
    _validate_output(options, writes_draws)
    bank_overrides = (options.model, options.prior, options.scaling_constant)
    if not isinstance(bank, Bank) or any(value is not None for value in bank_overrides):
        bank = load_bank(**options.get_values(BankOptions))
    responses = _read_scored_responses(options, bank)
    scale = scale_request.resolve_bank_scale(bank)
    table = _build_score_table(responses, bank, options, cuts=cuts, scale=scale)
    table.notes = _list_notes(responses, bank)
    table.permission_limit = read_permission_limit(options.input_sources)
    deliver_notes(table.notes, options.note)
    if writes_draws:
        from fastirt.api.score_draws import write_score_draws

        write_score_draws(responses, bank, options, keywords)
    elif options.out is not None:
        table.to_csv(options.out, options.force)
    return table


@expose_options(SumScoreOptions)
def sum_scores(bank: Source, **keywords: Any) -> Table:
    """Build the conversion table from sum scores (raw scores) to scaled scores.

    Category labels count as their own values if they are consecutive integers, and otherwise as
    0, 1, 2, ...

    Parameters
    ----------
    {options}

    Returns
    -------
    Table
        One row for each possible sum score, with its EAP estimate, sd and credible interval.
    """
    options = SumScoreOptions.from_arguments(bank=bank, **keywords)
    validate_level(options.level)
    scale_request = parse_scale_request(options.scale, options.transform)
    cuts = parse_cuts(options.cut)
    form = load_bank(**options.get_values(LoadBankOptions))
    scale = scale_request.resolve_bank_scale(form)
    if patterns := parse_list_option(options.items):
        item_indices = select_name_indices("The bank", form.items, patterns, "--items")
        form = form.select_items([form.items[index] for index in item_indices])
    lowest_sum = sum(map(_find_lowest_item_score, resolve_category_labels(form)))
    from fastirt.scoring.sum_scores import build_sum_score_table

    table = build_sum_score_table(form, lowest_sum, level=options.level, cuts=cuts, scale=scale)
    table.notes = (form.format_assumptions(),)
    table.permission_limit = read_permission_limit([options.bank])
    return table


def _allows_fast_path(keywords: Mapping[str, object]) -> bool:
    if keywords.keys() <= _FAST_PATH_OPTION_NAMES:
        return True
    declarations = ScoreOptions.get_declarations()
    return all(
        name in declarations and keywords[name] is declarations[name].default
        for name in keywords.keys() - _FAST_PATH_OPTION_NAMES
    )


def _validate_output(options: ScoreOptions, writes_draws: bool) -> None:
    draw_values = options.get_values(ScoreDrawOptions).values()
    if not writes_draws and any(value is not None for value in draw_values):
        raise InputError(
            "--iter, --chains and --seed apply only to posterior draws: pass --out a name ending "
            "in .h5."
        )
    if options.out is not None:
        target = OutputTarget(options.out, options.force, options.input_sources)
        target.validate(FileFormat.RUN_FILE if writes_draws else FileFormat.CSV)


def _read_scored_responses(options: ScoreOptions, bank: Bank) -> Responses:
    if options.key is None and options.item_info is None and not options.recode:
        validate_category_count(bank, parse_list_option(options.categories))
    return read_responses(
        options.data,
        DataOptions(**options.get_values(DataOptions)),
        bank_categories=bank.categories_by_item,
        coding_bank=bank,
    )


def _list_notes(responses: Responses, bank: Bank) -> tuple[str, ...]:
    notes: list[str] = [Information(bank.format_assumptions())]
    notes += responses.read_metadata.notes if responses.read_metadata else []
    if responses.item_count < bank.item_count:
        notes.append(
            Information(
                f"The data has {responses.item_count:,} of the bank's {bank.item_count:,} items."
            )
        )
    return tuple(notes)


def _build_score_table(
    responses: Responses,
    bank: Bank,
    options: ScoreOptions,
    *,
    cuts: Sequence[float],
    scale: ReportingScale,
) -> Table:
    is_small = len(responses.category_index) < MIN_PARALLEL_RESPONSE_COUNT
    is_sequential = is_small and options.threads is None
    with nullcontext(map) if is_sequential else create_thread_pool(options.threads) as parallel_map:
        table = score_persons(
            responses, bank, level=options.level, cuts=cuts, scale=scale, parallel_map=parallel_map
        )
        if options.wle:
            from fastirt.scoring.wle import compute_wle_columns

            table.columns |= compute_wle_columns(responses, bank, scale, parallel_map)
    if responses.frequency_weights is not None:
        table.columns["count"] = responses.frequency_weights
    if responses.sampling_weights is not None:
        table.columns["weight"] = responses.sampling_weights
    return table


def _find_lowest_item_score(category_labels: tuple[str, ...]) -> int:
    """Return the minimum of `category_labels` if they are consecutive integers, and otherwise 0."""
    values = sorted(value for value in map(parse_integer, category_labels) if value is not None)
    are_integers = len(values) == len(category_labels)
    return values[0] if are_integers and values[-1] - values[0] == len(values) - 1 else 0
