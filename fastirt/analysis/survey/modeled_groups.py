"""Validation that a run's population model describes the persons and groups that are pooled.

Plausible values shrink toward that model, so they understate the differences that it omits.
"""

from collections.abc import Sequence

import numpy as np

from fastirt.analysis.posterior import Posterior
from fastirt.data.categorical import CategoricalColumn
from fastirt.data.labels import normalize_code, parse_float
from fastirt.data.name_matching import find_name_indices
from fastirt.errors import InputError
from fastirt.model.latent.regression_terms import (
    RegressionTerm,
    parse_regression_term,
    read_regressor,
    resolve_regression_terms,
)
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import format_name_list, format_shell_argument

_UNMODELLED_REMEDY = "; or pass --unmodelled, if its covariates account for those differences"


def validate_estimated_population(posterior: Posterior) -> None:
    """Raise `InputError` if the run's population is a bank's, and not that of its own persons."""
    if not posterior.estimates_items:
        raise InputError(
            "This run scored persons on fixed items, so its plausible values would shrink toward "
            "the bank's population. To estimate the population of these persons, fit their "
            "responses with --anchor BANK --fix-anchors, and pool that run; or pass --unmodelled, "
            "if they are a random sample of the bank's population."
        )


def validate_modeled_weights(posterior: Posterior, weights: Floats, weight_column: str) -> None:
    """Raise `InputError` if `weights` are unequal and the run was fitted without weights."""
    if posterior.responses.sampling_weights is None and np.ptp(weights) > 0:
        raise InputError(
            "The run was fitted without weights, so its plausible values would shrink toward the "
            f"unweighted sample. Fit it with --weight {format_shell_argument([weight_column])}; or "
            "pass --unmodelled, if its groups and covariates account for the weights."
        )


def validate_modeled_groups(posterior: Posterior, group_columns: Sequence[str]) -> None:
    """Raise `InputError` unless the model has a free mean for each cell of `group_columns`."""
    _validate_main_effects(posterior, group_columns)
    if len(group_columns) > 1:
        _validate_interaction(posterior, group_columns)


def _validate_main_effects(posterior: Posterior, group_columns: Sequence[str]) -> None:
    spec = posterior.model_spec
    person_columns = posterior.responses.person_columns
    terms = resolve_regression_terms(spec.regress, list(person_columns))
    omitted_terms = []
    linear_terms = []
    for name in group_columns:
        if spec.group and find_name_indices([spec.group], name):
            continue
        term_indices = find_name_indices([term.column for term in terms], name)
        if not term_indices:
            omitted_terms.append(RegressionTerm(name))
            continue
        term = terms[term_indices[0]]
        if _is_linear(term, person_columns[term.column].labels):
            linear_terms.append(term)
    if not omitted_terms and not linear_terms:
        return
    causes = [
        template.format(format_name_list([term.column for term in faulty_terms]))
        for template, faulty_terms in (
            ("without {}", omitted_terms),
            ("with only a linear effect of {}", linear_terms),
        )
        if faulty_terms
    ]
    raise InputError(
        f"The run was fitted {' and '.join(causes)}, so its plausible values would understate the "
        "differences between those groups. Fit it with --regress "
        f"{_format_factor_entries(spec.regress, [*omitted_terms, *linear_terms])}"
        f"{'' if linear_terms else _UNMODELLED_REMEDY}."
    )


def _validate_interaction(posterior: Posterior, group_columns: Sequence[str]) -> None:
    spec = posterior.model_spec
    person_columns = posterior.responses.person_columns
    terms = resolve_regression_terms(spec.regress, list(person_columns))
    covariates = {term.column: _read_covariate(term, person_columns[term.column]) for term in terms}
    run_names = list(person_columns)
    group_name = run_names[find_name_indices(run_names, spec.group)[0]] if spec.group else None
    if group_name is not None:
        covariates[group_name] = (person_columns[group_name].codes.astype(float), True)
    crossed_names = [run_names[find_name_indices(run_names, name)[0]] for name in group_columns]
    if _is_saturated(covariates, crossed_names):
        return
    combined_name = "_".join(crossed_names)
    entries = [
        entry for entry in spec.regress if parse_regression_term(entry).column not in crossed_names
    ]
    if any(term.column in crossed_names for term in resolve_regression_terms(entries, run_names)):
        # A glob would bring back a main effect, which is collinear with the combined column.
        entries = [_format_term(term) for term in terms if term.column not in crossed_names]
    if group_name in crossed_names:
        regress = f"--regress {format_shell_argument(entries)}" if entries else "no --regress"
        fit_options = f"--group {format_shell_argument([combined_name])} and {regress}"
    else:
        fit_options = f"--regress {format_shell_argument([*entries, f'{combined_name}:factor'])}"
    raise InputError(
        f"The run was fitted without the interaction of {format_name_list(crossed_names)}, so its "
        "plausible values would understate the differences between their combinations. Add a "
        f"column {combined_name} with a label for each combination, fit with {fit_options}, and "
        f"pool with --by {format_shell_argument([combined_name])}{_UNMODELLED_REMEDY}."
    )


def _read_covariate(term: RegressionTerm, column: CategoricalColumn) -> tuple[Floats, bool]:
    """Return each row's number or level index, NaN if missing, and whether `term` is a factor."""
    regressor = read_regressor(term, column, np.ones(len(column.codes), bool), ())
    return regressor.values[regressor.codes], bool(regressor.levels)


def _is_saturated(covariates: dict[str, tuple[Floats, bool]], crossed_names: Sequence[str]) -> bool:
    """Return whether `covariates` give each observed cell of `crossed_names` a free mean.

    They do if the columns are nested, or if other covariates code the interaction.
    """
    crossed_values = np.column_stack([covariates[name][0] for name in crossed_names])
    is_complete = ~np.isnan(crossed_values).any(axis=1)
    cells, cell_indices = np.unique(crossed_values[is_complete], axis=0, return_inverse=True)
    design_columns: list[np.ndarray] = [np.ones(len(cells))]
    for row_values, is_factor in covariates.values():
        values = row_values[is_complete]
        cell_values = np.empty(len(cells))
        cell_values[cell_indices] = values
        if not np.array_equal(cell_values[cell_indices], values):
            continue  # It varies within a cell.
        if is_factor:
            design_columns.extend(cell_values == level for level in np.unique(cell_values))
        else:
            design_columns.append(cell_values)
    if len(design_columns) < len(cells):
        return False
    return not len(cells) or bool(np.linalg.matrix_rank(np.array(design_columns)) == len(cells))


def _format_term(term: RegressionTerm) -> str:
    """Return the --regress entry that parses to `term`."""
    modifiers = [
        term.kind if term.base is None else f"base={term.base}",
        *(f"missing={code}" for code in term.missing_codes),
        "indicator" if term.has_indicator else "",
    ]
    return ":".join([term.column, *filter(None, modifiers)])


def _is_linear(term: RegressionTerm, labels: Sequence[str]) -> bool:
    """Return whether `term` is one coefficient for more than two distinct values in `labels`."""
    if term.kind == "factor":
        return False
    valid_labels = (label for label in labels if normalize_code(label) not in term.missing_codes)
    return len(set(map(parse_float, valid_labels)) - {None}) > 2


def _format_factor_entries(entries: Sequence[str], terms: Sequence[RegressionTerm]) -> str:
    """Return the --regress `entries` with each of `terms` as a factor."""
    factor_columns = [term.column for term in terms]
    other_entries = [
        entry for entry in entries if parse_regression_term(entry).column not in factor_columns
    ]
    factor_entries = [_format_term(term._replace(kind="factor")) for term in terms]
    return format_shell_argument([*other_entries, *factor_entries])
