"""`fit`: calibration of a test."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, overload

import numpy as np

from fastirt.api.runs import start_run, validate_run_output
from fastirt.data.coding_rules import merge_coding_rules
from fastirt.data.name_matching import select_name_indices
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.items.families import remove_binary_models
from fastirt.jobs.fit_request import FitRequest
from fastirt.model.latent.regression_terms import list_regression_columns
from fastirt.model.priors import parse_priors
from fastirt.model.spec import ModelSpec
from fastirt.options.command_line import format_command_line, select_keywords
from fastirt.options.data import DataOptions
from fastirt.options.declaration import define_options
from fastirt.options.fit import DEFAULT_MODELS, FitOptions, ModelOptions
from fastirt.options.parsing import parse_list_option
from fastirt.options.sampling import SamplingSettings
from fastirt.options.signatures import document_options
from fastirt.options.types import Source
from fastirt.readers.responses.reader import read_responses
from fastirt.results.run import Run
from fastirt.utils.notes import deliver_notes

if TYPE_CHECKING:
    from fastirt.results.study import Study

    # Static checkers see `fit` as two overloads, because `each` determines its return type.
    @define_options()
    class _RunOptions(FitOptions):
        each: None = None

    @define_options()
    class _StudyOptions(FitOptions):
        each: str

    class _FitFunction[**RunParameters, **StudyParameters](Protocol):
        @overload
        def __call__(self, *args: RunParameters.args, **kwargs: RunParameters.kwargs) -> Run: ...
        @overload
        def __call__(
            self, *args: StudyParameters.args, **kwargs: StudyParameters.kwargs
        ) -> Study: ...

    def _declare_overloads[**RunParameters, **StudyParameters](
        run_options: Callable[RunParameters, object],
        study_options: Callable[StudyParameters, object],
    ) -> Callable[[object], _FitFunction[RunParameters, StudyParameters]]: ...

    _expose_fit_options = _declare_overloads(_RunOptions, _StudyOptions)
else:
    _expose_fit_options = document_options(FitOptions)

# The recorded command line has these model options first, as in released run files.
_LEADING_OPTION_NAMES = ("model", "prior", "anchor", "release", "each")
_ANCHOR_OPTION_NAMES = ("release", "keep_drifted", "fix_anchors", "scaling_constant")


@_expose_fit_options
def fit(data: Source, **keywords: Any) -> "Run | Study":
    """Calibrate a test: sample the posterior of the item and population parameters.

    Without `iter`, sampling continues until the chains have converged or `max_iter` is reached.

    Parameters
    ----------
    {options}

    Returns
    -------
    Run or Study
        The run; with `each`, a study with one run for each value of that column. The notes on
        the data are in ``run.attrs["notes"]``.

    Warns
    -----
    ConvergenceWarning
        If the run has not converged, or a fit of the study has failed or not converged.
    """
    options = FitOptions.from_arguments(data=data, **keywords)
    settings = SamplingSettings.from_options(options)
    base_spec = _create_base_spec(options)
    input_sources = (data, options.anchor, options.key, options.item_info)
    if options.each is None:
        validate_run_output(options.out, options.force, input_sources)
    responses, bank = _read_inputs(options, base_spec)
    request = FitRequest(
        model_option=options.model or (DEFAULT_MODELS if bank is None else None),
        base_spec=base_spec,
        bank=bank,
        settings=settings,
        command=_format_fit_command(options, keywords, base_spec, settings),
        released_items=_select_released_items(bank, options),
        detects_forms=not options.one_population,
    )
    if options.each is not None:
        from fastirt.batch.fit_each import fit_each

        return fit_each(
            responses, request, options, split_column=options.each, input_sources=input_sources
        )
    if options.executor is not None or options.scheduler is not None:
        raise InputError("--scheduler and executor require --each, whose fits they distribute.")
    notes_callback = partial(deliver_notes, callback=options.note)
    return start_run(
        request.create_job(responses, notes_callback, thread_count=options.threads),
        options.out,
        overwrite=options.force,
        thread_count=options.threads,
        progress_callback=options.progress,
        input_sources=input_sources,
    )


def _create_base_spec(options: FitOptions) -> ModelSpec:
    """Return the model specification without its items, which depend on the responses."""
    values = {name: getattr(options, name) for name in ModelSpec.OPTION_NAMES}
    values["reference"] = None if options.reference is None else str(options.reference)
    values["regress"] = parse_list_option(options.regress)
    return ModelSpec(families=(), priors=parse_priors(options.prior), **values)


def _read_inputs(options: FitOptions, base_spec: ModelSpec) -> tuple[Responses, Bank | None]:
    """Read the responses, and the anchor bank matched to them if there is one."""
    data_options = DataOptions(**options.get_values(DataOptions))
    if options.anchor is None:
        for name in _ANCHOR_OPTION_NAMES:
            if getattr(options, name):
                raise InputError(f"--{name.replace('_', '-')} needs --anchor.")
        return _read_fit_responses(options, data_options, base_spec), None
    from fastirt.readers.banks.anchor_matching import apply_bank_category_labels, match_anchors

    bank = _load_anchor_bank(options, base_spec)
    data_options = apply_bank_category_labels(data_options, bank)
    responses = _read_fit_responses(options, data_options, base_spec, bank)
    data_options = merge_coding_rules(data_options, responses.coding_rules)
    is_unnamed = isinstance(options.data, np.ndarray) and options.data.dtype.names is None
    return match_anchors(responses, bank, data_options, by_position=is_unnamed)


def _read_fit_responses(
    options: FitOptions, data_options: DataOptions, base_spec: ModelSpec, bank: Bank | None = None
) -> Responses:
    return read_responses(
        options.data,
        data_options,
        person_columns=[name for name in (options.group, options.each) if name is not None],
        covariates=list_regression_columns(base_spec.regress),
        split_column=options.each,
        coding_bank=bank,
    )


def _load_anchor_bank(options: FitOptions, base_spec: ModelSpec) -> Bank:
    """Load the bank with the fewest entries of `options.model` that make it readable.

    `options.model` describes the new items, and applies to anchors only if the bank has no models.
    """
    from fastirt.api.banks import load_item_parameters

    theta_prior = base_spec.priors.get("theta")
    prior = None if theta_prior is None else f"theta={theta_prior}"
    keywords = {"prior": prior, "scaling_constant": options.scaling_constant}
    model_names = parse_list_option(options.model)
    for name_subset in ([], remove_binary_models(model_names)):
        if len(name_subset) < len(model_names):
            with suppress(InputError):
                return load_item_parameters(options.anchor, model=name_subset, **keywords)
    return load_item_parameters(options.anchor, model=model_names, **keywords)


def _select_released_items(bank: Bank | None, options: FitOptions) -> frozenset[str]:
    if bank is None:
        return frozenset()
    patterns = parse_list_option(options.release)
    item_indices = select_name_indices("The anchors", bank.items, patterns, "--release")
    return frozenset(bank.items[index] for index in item_indices)


def _format_fit_command(
    options: FitOptions,
    keywords: Mapping[str, object],
    base_spec: ModelSpec,
    settings: SamplingSettings,
) -> str:
    values = {
        **select_keywords(keywords, DataOptions),
        **{name: getattr(options, name) for name in _LEADING_OPTION_NAMES},
        **options.get_values(ModelOptions),
        **{name: getattr(base_spec, name) for name in ModelSpec.OPTION_NAMES},
        "prior": [f"{name}={prior}" for name, prior in base_spec.priors.items()],
        "release": parse_list_option(options.release),
    }
    return format_command_line(
        "fit", FitOptions, data=options.data, values=values, settings=settings
    )
